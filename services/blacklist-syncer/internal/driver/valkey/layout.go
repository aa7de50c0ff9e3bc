package valkey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// minShards is the fewest primaries among which a majority survives the loss of one.
const minShards = 3

// layout is what the staying members are to form: as many shards as they can fill, each with all its copies.
type layout struct {
	*topology
	excluded, joining []driver.Member
	// copies is the size of a full shard, and inferred means that it was read off the cluster.
	copies   int
	inferred bool
	// wanted is the number of shards. The first so many that exist are kept.
	wanted int
	kept   []*shard
	// dissolving are the other shards that own slots.
	dissolving []*shard
}

// copies returns the declared number of copies, or else the size of the smallest shard.
//
// So that this gives the same answer throughout an operation, no step may
// leave every shard oversized at once: see collector and lastAtSize.
func (t *topology) copies(declared int) int {
	serving := t.serving()
	if declared > 0 || len(serving) == 0 {
		return max(declared, 1)
	}
	return max(slices.MinFunc(serving, bySize).regulars(), 1)
}

func bySize(a, b *shard) int { return a.regulars() - b.regulars() }

func newLayout(t *topology, declaredCopies int, joining, excluded []driver.Member) *layout {
	l := &layout{topology: t, excluded: excluded, joining: joining, copies: t.copies(declaredCopies), inferred: declaredCopies == 0}
	l.wanted = len(l.stayers()) / l.copies
	if !l.growing() {
		l.wanted = min(l.wanted, len(t.serving()))
	}

	// Progress only raises a kept shard in this order, so the choice holds from call to call.
	candidates := filter(t.shards, func(sh *shard) bool { return l.stays(sh.primary) || sh.serves() && l.staff(sh) > 0 })
	slices.SortStableFunc(candidates, func(a, b *shard) int {
		return cmp.Or(
			trueFirst(a.serves(), b.serves()),
			min(l.staff(b), l.copies)-min(l.staff(a), l.copies),
			trueFirst(l.stays(a.primary), l.stays(b.primary)),
			b.primary.slots.count()-a.primary.slots.count(),
		)
	})
	l.kept = candidates[:min(l.wanted, len(candidates))]
	l.dissolving = filter(t.serving(), func(sh *shard) bool { return !slices.Contains(l.kept, sh) })
	return l
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func named(members []driver.Member, s *server) bool {
	return slices.ContainsFunc(members, func(m driver.Member) bool { return m.Name == s.name() })
}

func (l *layout) growing() bool         { return len(l.joining) > 0 }
func (l *layout) leaves(s *server) bool { return named(l.excluded, s) }
func (l *layout) stays(s *server) bool  { return !l.leaves(s) && s.regular() }
func (l *layout) stayers() []*server    { return filter(l.members, l.stays) }

// staff counts the servers of a shard that stay.
func (l *layout) staff(sh *shard) int { return count(sh.servers(), l.stays) }

// collector is the kept shard that takes in the servers that no shard needs.
// It is the largest, so that the others stay at their size.
func (l *layout) collector() *shard { return slices.MaxFunc(l.kept, bySize) }

// tooFew says why the staying members cannot form a cluster of this shape.
func (l *layout) tooFew() *events.Blocker {
	shards := max(1, min(minShards, len(l.serving())))
	if l.wanted >= shards {
		return nil
	}
	return &events.Blocker{
		Reason: "TooFewMembers", Rule: events.KeepReplication,
		Message: fmt.Sprintf("%d members would stay, and %s need %d", len(l.stayers()), shape(shards, l.copies), shards*l.copies),
		Remedy:  fmt.Sprintf("keep at least %d members", shards*l.copies),
	}
}

// uneven refuses to guess the number of copies when more shards are oversized than a remainder explains.
// Leavers count too: one shard that has lost its replica must not cost all the others theirs.
func (l *layout) uneven() *events.Blocker {
	extra := 0
	for _, sh := range l.serving() {
		extra += max(0, sh.regulars()-l.copies)
	}
	if !l.inferred || extra < l.copies {
		return nil
	}
	return &events.Blocker{
		Reason: "UnevenShards", Rule: events.KeepReplication,
		Message: fmt.Sprintf("the primaries have from %d to %d replicas, so it is unclear how many to keep",
			l.copies-1, slices.MaxFunc(l.serving(), bySize).regulars()-1),
		Remedy: "set spec.driver.valkey.replicasPerShard",
	}
}

func shape(shards, copies int) string {
	switch copies {
	case 1:
		return fmt.Sprintf("%d primaries without replicas", shards)
	case 2:
		return fmt.Sprintf("%d primaries with 1 replica each", shards)
	}
	return fmt.Sprintf("%d primaries with %d replicas each", shards, copies-1)
}
