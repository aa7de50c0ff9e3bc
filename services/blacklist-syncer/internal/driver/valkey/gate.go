package valkey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// compare is the gate of a swap.
func (w *swapping) compare() (comparison driver.Comparison) {
	rest := w.without(w.isSource)
	blockers := []*events.Blocker{w.twinsState(), cmp.Or(rest.openSlots(), rest.migration())}
	if blockers[0] == nil { // Otherwise these would only repeat it.
		witnesses := filter(w.holders(), func(s *server) bool { return s != w.twin && (s != w.source || !s.replica) })
		witnesses = append(witnesses, w.twin)
		blockers = append(blockers, w.unfit(), w.sourceNeeded(), cmp.Or(rest.unaccounted(), rest.unsettled(), notServing(witnesses), disagreement(witnesses)))
	}
	for _, blocker := range blockers {
		if blocker != nil {
			comparison.Blockers = append(comparison.Blockers, *blocker)
		}
	}
	if len(comparison.Blockers) == 0 {
		comparison.Evidence = w.evidence()
	}
	return comparison
}

func (w *swapping) evidence() []string {
	twin, agreed := w.twin, fmt.Sprintf("%d primaries know %s, and agree on who owns each slot", len(w.serving()), w.twin.name())
	if w.home == nil {
		return []string{w.Source.Name + " held no slot", agreed}
	}
	standing := fmt.Sprintf("%s has been elected the primary of %s, with %d keys", twin.name(), w.home.partition(), twin.keys)
	if primary := w.home.primary; primary != twin {
		standing = fmt.Sprintf("%s follows %s for %s with its link up, has %d keys, and is %d bytes behind",
			twin.name(), primary.name(), w.home.partition(), twin.keys, max(0, primary.offset-twin.offset))
	}
	return []string{standing, agreed}
}

// twinsState says why the twin is no copy of the source's shard.
func (w *swapping) twinsState() *events.Blocker {
	switch {
	case w.twin == nil:
		return w.twinDown()
	case !slices.Contains(w.members, w.twin):
		return w.about(driver.ReasonWrongState, remedyLogs, "%s is not in the cluster", w.Twin.Name)
	case len(w.had.Slots) == 0:
		return nil
	case w.home == nil:
		return w.homeless()
	case w.shardOf(w.twin) != w.home:
		return w.about(driver.ReasonWrongState, remedyLogs, "%s is no replica of %s", w.Twin.Name, w.home.primary.name())
	}
	return w.lagging()
}

func (w *swapping) twinDown() *events.Blocker {
	message := w.Twin.Name + " has no pod"
	if i := slices.IndexFunc(w.silent, func(p silentPod) bool { return p.Name == w.Twin.Name }); i >= 0 {
		message = w.silent[i].cause.Error()
	}
	return &events.Blocker{Reason: driver.ReasonTwinDown, Message: message, Remedy: "if this lasts, look at its pod"}
}

func (w *swapping) homeless() *events.Blocker {
	return &events.Blocker{
		Reason: "NoPrimary", Rule: events.KeepReplication,
		Message: "no primary that answers owns the slots that " + w.Source.Name + " had",
		Remedy:  "get their primary running again, with its volume, or wait for a replica to take over",
	}
}

func (w *swapping) lagging() *events.Blocker {
	primary := w.home.primary
	switch {
	case w.filled():
		return nil
	case w.twin.linkUp && w.twin.history == primary.history:
		return w.about(driver.ReasonLagging, w.home.syncing().Remedy, "%s is %d bytes behind %s", w.Twin.Name, primary.offset-w.twin.offset, primary.name())
	}
	return w.about(driver.ReasonPendingTransition, w.home.syncing().Remedy, "%s is copying from %s", w.Twin.Name, primary.name())
}

// unfit says why a twin that is in sync could still lose what it has, or has nothing.
func (w *swapping) unfit() *events.Blocker {
	if w.home == nil {
		return nil
	}
	twin, primary := w.twin, w.home.primary
	switch {
	case twin.keys == 0 && w.had.Keys > 0 && w.byID(w.had.Node) == nil && w.twin.pod.Idle:
		return w.about("TwinEmpty", "bring "+w.Source.Name+" back with its volume, or cancel the swap and ask again",
			"%s is gone, its shard had %d keys, and %s has none", w.Source.Name, w.had.Keys, twin.name())
	case !twin.replica:
		return nil
	case twin.appendOnly && (twin.rewriting || twin.rewriteFailed):
		return w.about(driver.ReasonPendingTransition, remedyLogs, "%s has not yet written its copy to its volume", twin.name())
	case twin.maxMemory > 0 && twin.maxMemory != primary.maxMemory && twin.maxMemory < primary.dataMemory:
		// A replica ignores maxmemory, and evicts or refuses writes only once it is promoted.
		return w.about("NotEnoughMemory", "raise its maxmemory", "%s has a maxmemory of %d bytes, and the shard needs %d", twin.name(), twin.maxMemory, primary.dataMemory)
	}
	return nil
}

// sourceNeeded says why the source could not be emptied after the commit.
func (w *swapping) sourceNeeded() *events.Blocker {
	if !slices.Contains(w.members, w.source) {
		return nil
	}
	if sh := w.shardOf(w.source); sh != nil && !w.source.replica && sh == w.home && sh.copies() > w.had.Copies {
		return nil // It will be a replica by then.
	}
	return w.indispensable(w.source, w.needs(w.source))
}

// about is a blocker about the source's shard.
func (w *swapping) about(reason, remedy, format string, args ...any) *events.Blocker {
	blocker := &events.Blocker{Reason: reason, Rule: events.KeepReplication, Message: fmt.Sprintf(format, args...), Remedy: remedy}
	if w.home != nil {
		blocker.Partition = w.home.partition()
	}
	return blocker
}
