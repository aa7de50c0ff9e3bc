package http

import (
	"encoding/json"
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// compare is the gate of a swap.
func (all answers) compare(swap driver.Swap) (comparison driver.Comparison) {
	source, incoming := all.of(swap.Source.Name), all.of(swap.Twin.Name)
	// Without the source the others call themselves unhealthy, and the swap is the cure.
	rest := all.without(source.name).silence()
	if source.err == nil {
		rest = all.unhealthy()
	}
	for _, blocker := range []*events.Blocker{incoming.unlike(source, swap.Assignment), rest} {
		if blocker != nil {
			comparison.Blockers = append(comparison.Blockers, *blocker)
		}
	}
	if len(comparison.Blockers) > 0 {
		return comparison
	}
	standing := incoming.name + " answers, and is empty: the application copies after the commit"
	if incoming.twins {
		standing = fmt.Sprintf("%s is the twin of %s, holds %s, and is 0 behind", incoming.name, source.name, incoming.count(incoming.holds))
	}
	others := "every pod that holds a logical id answers, and reports healthy"
	if source.err != nil {
		others = source.name + " does not answer, and had no sole copy when the swap began"
	}
	return driver.Comparison{Evidence: []string{standing, others}}
}

// unlike says why this pod could not take the source's place.
func (a answer) unlike(source answer, recorded string) *events.Blocker {
	blocker := func(reason, format string, args ...any) *events.Blocker {
		return &events.Blocker{Reason: reason, Rule: events.KeepReplication, Message: a.saying(format, args...), Remedy: remedyLogs}
	}
	had := assignment{Holds: source.holds}
	if source.err != nil && (json.Unmarshal([]byte(recorded), &had) != nil || had.Format != assignmentFormat) {
		had.Copied = false
	}
	switch {
	case a.err != nil:
		return &events.Blocker{Reason: driver.ReasonTwinDown, Message: a.err.Error(), Remedy: "if this lasts, look at its pod"}
	case source.err != nil && (!had.Copied || !a.twins):
		return &events.Blocker{
			Reason: "SourceDown", Rule: events.KeepReplication, Message: source.err.Error() + ", and may have what no other member has",
			Remedy: "bring it back, or cancel the swap",
		}
	case !a.twins && (a.state != left || a.holds > 0):
		return blocker(driver.ReasonPendingTransition, "%s is %s with %s, and is to be empty until the commit", a.name, a.state, a.count(a.holds))
	case !a.twins:
		return nil
	case !twinOf(source.name)(a.status):
		return blocker(driver.ReasonWrongState, "%s is %s, and not yet the twin of %s", a.name, a.state, source.name)
	case a.behind == nil:
		return blocker(driver.ReasonLagging, "%s cannot tell how far it is behind %s", a.name, source.name)
	case *a.behind != 0:
		return blocker(driver.ReasonLagging, "%s is %s behind %s", a.name, a.count(*a.behind), source.name)
	case a.holds == 0 && had.Holds > 0:
		return blocker(driver.ReasonLagging, "%s is empty, and %s had %s", a.name, source.name, a.count(had.Holds))
	}
	return nil
}
