package valkey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// swapping is a swap as it stands. Its methods return the step that is due, or nil if their goal is reached.
//
// The twin belongs in the shard that was recorded, whatever has since become of the
// source: that may have died, been failed over, or migrated to a primary without replicas.
type swapping struct {
	*topology
	driver.Swap
	had assignment
	// source and twin are nil if their pods do not answer.
	source, twin *server
	// home is nil if the source held nothing, or if no primary answers for its slots.
	home           *shard
	declaredCopies int
}

func newSwapping(t *topology, swap driver.Swap, had assignment, declaredCopies int) *swapping {
	return &swapping{
		topology: t, Swap: swap, had: had, home: had.home(t), declaredCopies: declaredCopies,
		source: t.byName(swap.Source.Name), twin: t.byName(swap.Twin.Name),
	}
}

// needs is how many copies the server's shard must keep without it.
func (w *swapping) needs(s *server) int {
	if w.home != nil && w.shardOf(s) == w.home {
		return w.had.Copies
	}
	// A server migrates to a primary that has lost its last replica, and that loss also lowers the number that is inferred.
	return cmp.Or(w.declaredCopies, max(w.copies(0), min(w.had.Copies, 2)))
}

func (w *swapping) filled() bool {
	return w.twin != nil && w.home != nil && w.home.inSync(w.twin)
}

// fill is for a twin that is in the cluster.
func (w *swapping) fill() *step {
	if due := cmp.Or(w.forgetFormerTwins(), w.introduceTwin()); due != nil || len(w.had.Slots) == 0 {
		return due
	}
	switch current := w.shardOf(w.twin); {
	case w.home == nil:
		return waitFor(w.homeless())
	case w.unsettled() != nil:
		return waitFor(w.unsettled())
	case current == w.home:
		return waitFor(w.lagging())
	case len(w.twin.slots) > 0:
		return waitFor(ownsSlots(w.twin))
	case w.indispensable(w.twin, w.needs(w.twin)) != nil:
		// Replica migration has taken it to a primary that had no other.
		return waitFor(w.indispensable(w.twin, w.needs(w.twin)))
	}
	return followStep([]pair{{w.twin, w.home.primary}})
}

// introduceTwin has the twin and every member meet now, where gossip would take many seconds.
func (w *swapping) introduceTwin() *step {
	var meet []pair
	for _, s := range w.members {
		for _, p := range []pair{{s, w.twin}, {w.twin, s}} {
			// A source that has been emptied is on its way out.
			if s != w.twin && (s.regular() || s.holdsData()) && !p.first.knows(p.second.id) {
				meet = append(meet, p)
			}
		}
	}
	if len(meet) == 0 {
		return nil
	}
	return &step{meet: meet, status: meeting(meet[0])}
}

// forgetFormerTwins drops the nodes that the twin was before it lost its volume or its pod.
// Its id is not recorded until the commit, but no other node joins during a swap.
func (w *swapping) forgetFormerTwins() *step {
	i := slices.IndexFunc(w.strangers, func(n node) bool { return w.had.isNew(n.id) })
	if i < 0 {
		return nil
	}
	return w.forgetDead(w.strangers[i], w.Twin.Name)
}

// forgetDead drops the node of a pod that no longer answers for it, once the cluster has moved on.
func (t *topology) forgetDead(n node, pod string) *step {
	inUse := slices.ContainsFunc(t.members, func(s *server) bool {
		seen, _ := s.peer(n.id)
		return s.follows == n.id || len(seen.slots) > 0
	})
	switch {
	case inUse:
		return waitFor(failoverPending(pod))
	case !t.lost(n.id):
		return waitFor(&events.Blocker{
			Reason: "UnknownNode", Rule: events.OnlyOurs,
			Message: fmt.Sprintf("no pod answers for node %s at %s, and the cluster does not yet take it for dead", n.id, n.ip),
			Remedy:  "wait for cluster-node-timeout; if it is a server of your own, CLUSTER FORGET it on every node",
		})
	}
	return &step{forget: []string{n.id}, status: doing("Forgetting", "the cluster is forgetting the dead node of %s", pod)}
}

// handOver is for a twin that is in the cluster, and holds the logical id.
func (w *swapping) handOver() *step {
	if due := cmp.Or(w.fill(), waitFor(w.unfit())); due != nil {
		return due
	}
	if i := slices.IndexFunc(w.strangers, w.isSource); i >= 0 {
		return w.forgetDead(w.strangers[i], w.Source.Name)
	}
	return cmp.Or(w.release(w.source, w.twin, w.needs(w.source)), waitFor(w.notEmpty(w.Source)))
}

func (w *swapping) isSource(n node) bool { return n.id == w.had.Node }

// abandon empties the twin, which Valkey may have elected in the meantime.
func (w *swapping) abandon() *step {
	return cmp.Or(w.forgetFormerTwins(), w.release(w.twin, w.source, w.needs(w.twin)))
}

func ownsSlots(twin *server) *events.Blocker {
	return &events.Blocker{
		Reason: "TwinNotEmpty", Rule: events.OnlyOurs,
		Message: fmt.Sprintf("%s owns %d slots of its own", twin.name(), twin.slots.count()), Remedy: "use an empty server as the twin",
	}
}
