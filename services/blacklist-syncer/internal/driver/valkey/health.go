package valkey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
)

const (
	remedyCheck = "if this lasts, run valkey-cli --cluster check"
	remedyLogs  = "if this lasts, read the servers' logs"
)

// unhealthy says why the cluster is not whole, with that many copies of every slot.
func (t *topology) unhealthy(copies int) *events.Blocker {
	return cmp.Or(t.unaccounted(), t.openSlots(), t.unsettled(), t.down(), t.underReplicated(copies))
}

// unaccounted names a node that may hold data and cannot be asked.
func (t *topology) unaccounted() *events.Blocker {
	if missed := t.missed(); len(t.strangers) > 0 && len(missed) > 0 {
		return &events.Blocker{
			Reason: "MemberDown", Rule: events.ProvenEmpty,
			Message: missed[0].cause.Error(), Remedy: "get its pod running again",
		}
	}
	for _, n := range t.strangers {
		if n.holdsData() {
			return &events.Blocker{
				Reason: "UnknownNode", Rule: events.ProvenEmpty,
				Message: fmt.Sprintf("node %s at %s holds data, and is none of the running pods", n.id, n.ip),
				Remedy:  "bring it back; if it is gone for good, see that its slots are served and CLUSTER FORGET it on every node",
			}
		}
	}
	return nil
}

func (t *topology) openSlots() *events.Blocker {
	for _, sh := range t.shards {
		if open := sh.primary.open; len(open) > 0 {
			return &events.Blocker{
				Reason:  "OpenSlot",
				Message: fmt.Sprintf("slot %d is half moved, and open on %s", open[0].slot, sh.primary.name()),
				Remedy:  "let the move finish; if nothing is moving it, run valkey-cli --cluster fix",
			}
		}
	}
	return nil
}

// unsettled checks that the servers' own accounts fit together: one owner for
// each slot, one primary for each replica. They do not while either changes hands.
func (t *topology) unsettled() *events.Blocker {
	var claims [totalSlots]int
	for _, s := range t.members {
		for _, slot := range s.slots.list() {
			claims[slot]++
		}
		if t.shardOf(s) == nil {
			return &events.Blocker{Reason: "NoPrimary", Message: s.name() + " follows no primary that answers", Remedy: remedyCheck}
		}
	}
	if len(t.serving()) == 0 {
		return &events.Blocker{
			Reason: "NoCluster", Message: "no server owns a slot", Remedy: "form the cluster with valkey-cli --cluster create",
		}
	}
	if slot := slices.IndexFunc(claims[:], func(n int) bool { return n != 1 }); slot >= 0 {
		return &events.Blocker{
			Reason: "SlotsUnsettled", Message: fmt.Sprintf("slot %d has %d owners", slot, claims[slot]), Remedy: remedyCheck,
		}
	}
	return nil
}

// down names a server with data that refuses clients, or that its peers take for dead.
func (t *topology) down() *events.Blocker {
	holders := t.holders()
	return cmp.Or(notServing(holders), disagreement(holders))
}

// holders leaves out idle replicas, on which nothing depends.
func (t *topology) holders() (holders []*server) {
	for _, sh := range t.serving() {
		holders = append(append(holders, sh.primary), filter(sh.replicas, (*server).regular)...)
	}
	return holders
}

func notServing(servers []*server) *events.Blocker {
	if down := filter(servers, func(s *server) bool { return !s.clusterOK }); len(down) > 0 {
		return &events.Blocker{Reason: "ClusterDown", Message: "cluster_state is not ok on " + names(down), Remedy: remedyCheck}
	}
	return nil
}

// disagreement checks that each of the servers sees each other one alive, and with the slots that it claims.
func disagreement(servers []*server) *events.Blocker {
	for _, witness := range servers {
		for _, s := range servers {
			seen, known := witness.peer(s.id)
			switch {
			case witness == s:
			case !known || seen.failing:
				return &events.Blocker{
					Reason: "NodesDisagree", Message: fmt.Sprintf("%s does not hear from %s", witness.name(), s.name()),
					Remedy: "if this lasts, check that the pods reach each other's cluster bus port",
				}
			case !slices.Equal(seen.slots, s.slots):
				return &events.Blocker{
					Reason: "NodesDisagree", Message: fmt.Sprintf("%s has not yet heard which slots %s owns", witness.name(), s.name()),
					Remedy: remedyCheck,
				}
			}
		}
	}
	return nil
}

func (t *topology) underReplicated(copies int) *events.Blocker {
	for _, sh := range t.serving() {
		if blocker := sh.underReplicated(copies); blocker != nil {
			return blocker
		}
	}
	return nil
}

func (sh *shard) underReplicated(copies int) *events.Blocker {
	if sh.copies() >= copies {
		return nil
	}
	return cmp.Or(sh.syncing(), sh.tooFewReplicas(copies))
}

func (sh *shard) tooFewReplicas(copies int) *events.Blocker {
	return &events.Blocker{
		Reason: "TooFewReplicas", Rule: events.KeepReplication,
		Message: fmt.Sprintf("%s has %d of its %d replicas", sh.primary.name(), len(sh.replicas), copies-1),
		Remedy:  "give it another with CLUSTER REPLICATE, or lower spec.driver.valkey.replicasPerShard",
	}
}

func (sh *shard) syncing() *events.Blocker {
	behind := filter(sh.replicas, func(s *server) bool { return !sh.inSync(s) })
	if len(behind) == 0 {
		return nil
	}
	return &events.Blocker{
		Reason: "ReplicaSyncing", Rule: events.KeepReplication,
		Message: fmt.Sprintf("waiting for %s to catch up with %s", names(behind), sh.primary.name()),
		Remedy:  "if this lasts, check primaryauth and the primary's client-output-buffer-limit for replicas",
	}
}
