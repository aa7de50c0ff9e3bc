package valkey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
)

// step is what to do now. At most one kind of action is set; with none, there is only waiting.
type step struct {
	// status tells the user what is going on.
	status *events.Blocker

	meet    []pair    // each first server is to meet the second
	cancel  []*server // these are to stop their exports
	detach  []*server // these replicas are to become empty primaries
	promote *server   // this replica is to take over from its primary
	follow  []pair    // each first server is to become a replica of the second
	moves   []move
	forget  []string // every server is to drop these nodes
	reset   *server  // this outsider is to become a new server
}

type pair struct{ first, second *server }

func waitFor(blocker *events.Blocker) *step {
	if blocker == nil {
		return nil
	}
	return &step{status: blocker}
}

func doing(reason, format string, args ...any) *events.Blocker {
	return &events.Blocker{Reason: reason, Message: fmt.Sprintf(format, args...), Remedy: remedyLogs}
}

// next returns the step that is due, or nil once the cluster has the layout.
//
// Roles never change while slots move: a failover breaks a migration, and a
// server that is taking in its first slots still looks like a spare.
func (l *layout) next() *step {
	if blocker := l.unaccounted(); blocker != nil {
		return waitFor(blocker)
	}
	for _, due := range []func() *step{
		l.finishOpenSlots,
		func() *step { return waitFor(cmp.Or(l.unsettled(), l.tooFew())) },
		l.awaitJobs,
		l.straighten,
		l.introduce,
		l.releaseLeavingReplicas,
		l.replaceLeavingPrimary,
		l.foundShard,
		l.fillShards,
		l.moveSlots,
		l.houseSpares,
		l.awaitReplicas,
	} {
		if s := due(); s != nil {
			return s
		}
	}
	return nil
}

// awaitJobs lets atomic migrations run, except those that go against the layout.
func (l *layout) awaitJobs() *step {
	busy := filter(l.members, (*server).migrating)
	if len(busy) == 0 {
		return nil
	}
	unwanted := filter(busy, func(source *server) bool {
		// A shrink that was called off leaves exports from members that now have no slot to spare.
		recalled := named(l.joining, source) && source.slots.count() <= totalSlots/l.wanted+1 &&
			slices.Contains(l.kept, l.shardOf(source))
		return slices.ContainsFunc(source.jobs, func(j job) bool {
			target := l.byID(j.target)
			return j.active() && j.export && (recalled || target != nil && l.leaves(target))
		})
	})
	return &step{cancel: unwanted, status: l.movingStatus(busy)}
}

// introduce has the staying members meet each other now, where gossip would take many seconds.
func (l *layout) introduce() *step {
	var meet []pair
	stayers := l.stayers()
	for _, a := range stayers {
		for _, b := range stayers {
			if a != b && !a.knows(b.id) {
				meet = append(meet, pair{a, b})
			}
		}
	}
	if len(meet) == 0 {
		return nil
	}
	return &step{meet: meet, status: meeting(meet[0])}
}

func meeting(p pair) *events.Blocker {
	return &events.Blocker{
		Reason: "Meeting", Message: fmt.Sprintf("%s is getting to know %s", p.first.name(), p.second.name()),
		Remedy: "if this lasts, check that the pods reach each other's cluster bus port",
	}
}

// releaseLeavingReplicas empties the leaving replicas that their shards can do without.
func (l *layout) releaseLeavingReplicas() *step {
	var released []*server
	for _, sh := range l.shards {
		released = append(released, l.dispensable(sh, l.leaves)...)
	}
	if len(released) == 0 {
		return nil
	}
	return &step{detach: released, status: doing("Detaching", "dropping the spare copies on %s", names(released))}
}

// dispensable returns replicas that can all go at once, and leave the shard its copies (rule KeepReplication).
func (l *layout) dispensable(sh *shard, eligible func(*server) bool) []*server {
	candidates := filter(sh.replicas, eligible)
	if !sh.serves() {
		return candidates
	}
	surplus := sh.copies() - l.copies
	if surplus < 0 {
		return nil
	}
	behind := filter(candidates, func(s *server) bool { return !sh.inSync(s) })
	current := filter(candidates, sh.inSync)
	return append(behind, current[:min(surplus, len(current))]...)
}

// replaceLeavingPrimary fails over one kept shard. Two elections at once would spoil each other's epoch.
func (l *layout) replaceLeavingPrimary() *step {
	sh := find(l.kept, func(sh *shard) bool { return l.leaves(sh.primary) })
	if sh == nil {
		return nil
	}
	heir := find(sh.replicas, func(s *server) bool { return l.stays(s) && sh.inSync(s) })
	if heir == nil {
		return waitFor(sh.syncing())
	}
	return l.failOver(sh, heir)
}

// failOver has a replica that is in sync take over, once nothing would make that fail.
func (t *topology) failOver(sh *shard, heir *server) *step {
	// A primary that has not heard of the replica denies it its vote, and the retry comes late.
	for _, voter := range t.serving() {
		if seen, _ := voter.primary.peer(heir.id); seen.follows != sh.primary.id {
			return waitFor(doing("NodesDisagree", "%s has not yet heard that %s is a replica", voter.primary.name(), heir.name()))
		}
	}
	if blocker := t.down(); blocker != nil {
		return waitFor(blocker)
	}
	return &step{promote: heir, status: doing("FailingOver", "%s is taking over from %s", heir.name(), sh.primary.name())}
}

// straighten has replicas that follow another replica follow their primary. Redis can leave one so for good after
// a failover. One that has not yet heard who owns the slots is let be: telling it would cost a full sync.
func (t *topology) straighten() *step {
	var follow []pair
	for _, sh := range t.serving() {
		for _, r := range sh.replicas {
			if seen, _ := r.peer(sh.primary.id); r.follows != sh.primary.id && len(seen.slots) > 0 {
				follow = append(follow, pair{r, sh.primary})
			}
		}
	}
	return followStep(follow)
}

// spares returns the staying servers that no kept shard needs, in the order in which to use them.
// A primary comes after its replicas, so that none is left following a replica.
func (l *layout) spares() (idle, surplus []*server) {
	for _, sh := range l.shards {
		switch {
		case slices.Contains(l.kept, sh):
			free := l.dispensable(sh, l.stays)
			surplus = append(surplus, free[:min(len(free), max(0, l.staff(sh)-l.copies))]...)
		case !sh.serves():
			idle = append(idle, filter(append(slices.Clone(sh.replicas), sh.primary), l.stays)...)
		}
	}
	return idle, surplus
}

// foundShard makes a spare replica an empty primary, when there are too few primaries to choose from.
func (l *layout) foundShard() *step {
	if len(l.kept) == l.wanted {
		return nil
	}
	idle, surplus := l.spares()
	founder := find(append(idle, surplus...), func(s *server) bool { return s.replica })
	if founder == nil {
		return waitFor(cmp.Or(l.underReplicated(l.copies), doing("NoSpare", "no member is free to become a primary")))
	}
	return &step{detach: []*server{founder}, status: doing("Detaching", "%s is becoming a primary", founder.name())}
}

// fillShards gives each kept shard enough staying replicas, before any leaving one is released.
func (l *layout) fillShards() *step {
	idle, surplus := l.spares()
	spares := append(idle, surplus...)
	var follow []pair
	var filled []*shard
	for _, sh := range l.kept {
		missing := min(l.copies-l.staff(sh), len(spares))
		// Until the dissolving shards are gone, only a new shard, which is to take their slots, cannot wait.
		if missing <= 0 || sh.serves() && (len(l.dissolving) > 0 || l.lastAtSize(sh, filled)) {
			continue
		}
		for _, spare := range spares[:missing] {
			follow = append(follow, pair{spare, sh.primary})
		}
		spares, filled = spares[missing:], append(filled, sh)
	}
	return followStep(follow)
}

// lastAtSize reports whether sh alone still shows the number of copies, while
// other shards are about to show it again. Its turn comes when one of them does.
func (l *layout) lastAtSize(sh *shard, filled []*shard) bool {
	others := filter(l.serving(), func(other *shard) bool { return other != sh })
	atSize := func(other *shard) bool { return other.size() == l.copies && !slices.Contains(filled, other) }
	shedding := func(other *shard) bool { return l.staff(other) < other.size() }
	return l.inferred && !slices.ContainsFunc(others, atSize) && slices.ContainsFunc(others, shedding)
}

// houseSpares makes extra replicas of the servers that are too few for a shard of their own.
func (l *layout) houseSpares() *step {
	if slices.ContainsFunc(l.kept, func(sh *shard) bool { return l.staff(sh) < l.copies }) {
		return nil
	}
	idle, _ := l.spares()
	var follow []pair
	for _, spare := range idle {
		follow = append(follow, pair{spare, l.collector().primary})
	}
	return followStep(follow)
}

func followStep(follow []pair) *step {
	if len(follow) == 0 {
		return nil
	}
	first := follow[0]
	return &step{follow: follow, status: doing("Replicating", "%s is becoming a replica of %s", first.first.name(), first.second.name())}
}

func (l *layout) awaitReplicas() *step {
	for _, sh := range l.kept {
		if blocker := sh.syncing(); blocker != nil {
			return waitFor(blocker)
		}
	}
	return waitFor(l.unhealthy(l.copies))
}
