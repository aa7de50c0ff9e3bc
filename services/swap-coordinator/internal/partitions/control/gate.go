package control

import (
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// maxBlockers keeps a comparison well within a NATS message.
const maxBlockers = 1000

func (c *Controller) checkSwap(source, twin *member) (verdict driver.Verdict) {
	if sole := c.soleCopies(source); sole != "" && source.down() {
		verdict.Wait = &events.Blocker{
			Reason: "SoleCopy", Rule: events.KeepReplication, Remedy: "bring it back, so that " + twin.name + " can copy them",
			Message: fmt.Sprintf("%s is down, and nobody else has every write of %s", source.name, sole),
		}
	}
	if strays := c.strays[source.name]; len(strays) > 0 {
		verdict.Refusal = unmovable(source.name, strays)
	}
	if c.wish.Maintenance {
		verdict.Warnings = append(verdict.Warnings, "nothing is copied until maintenance ends")
	}
	if len(source.Disabled) > 0 {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("what is disabled on %s will be served by %s", source.name, twin.name))
	}
	return verdict
}

func (c *Controller) filling(source, twin *member) driver.Filling {
	owed, blockers := c.gate(source, twin, anyone)
	switch {
	case len(blockers) == 0:
		return driver.Filling{}
	case blockers[0].Partition == "":
		return driver.Filling{Missing: int64(owed), Pending: &blockers[0]}
	}
	return driver.Filling{Missing: int64(len(blockers)), Pending: &blockers[0]}
}

func (c *Controller) compare(source, twin *member) driver.Comparison {
	owed, blockers := c.gate(source, twin, c.fresh)
	if more := len(blockers) - maxBlockers; more > 0 {
		blockers = append(blockers[:maxBlockers], events.Blocker{Reason: "More", Message: fmt.Sprintf("%d more partitions are in the way", more), Remedy: remedyWait})
	}
	if len(blockers) > 0 {
		return driver.Comparison{Blockers: blockers}
	}
	evidence := []string{fmt.Sprintf("%s confirmed just now that it has every write of all %d partitions of %s", twin.name, owed, source.name)}
	if !c.fresh(source) {
		evidence = append(evidence, source.name+" does not answer, so these are from the last recorded assignment")
	}
	return driver.Comparison{Evidence: evidence}
}

// gate holds the twin against the record, never against what the source says now. It returns the number of partitions that it is to have.
func (c *Controller) gate(source, twin *member, believed func(*member) bool) (owed int, blockers []events.Blocker) {
	for i := range c.views {
		v := &c.views[i]
		if len(v.Synced) == 0 && v.replicas() > 0 {
			return 0, []events.Blocker{*c.stuck(v, "")}
		}
		if v.replicas() == 0 || !v.targeted(source.name) && !slices.Contains(v.Synced, source.name) {
			continue
		}
		if owed++; twin.up() && !v.ready(twin.name) {
			blocker := c.shortfall(v, twin)
			if stuck := c.stuck(v, ""); stuck != nil {
				blocker = *stuck
			}
			blockers = append(blockers, blocker)
		}
	}
	switch strays := c.strays[source.name]; {
	case !twin.up() || !believed(twin):
		return owed, []events.Blocker{{Reason: driver.ReasonTwinDown, Message: twin.name + " does not answer", Remedy: "see why it does not run, or cannot reach NATS"}}
	case source.twin != twin:
		return owed, []events.Blocker{*notSeenYet(twin)}
	case len(strays) > 0:
		blockers = append(blockers, *unmovable(source.name, strays))
	}
	return owed, blockers
}

// ready is sound, for a twin. If it alone is left, the partition has no leader to settle with until the commit.
func (v *view) ready(twin string) bool {
	if v.led() && v.Leader == "" && slices.Contains(v.Synced, twin) && v.usable(twin) {
		replica := v.replica(twin)
		return replica != nil && replica.State.Active() && replica.Pending == "" && replica.Lag <= v.resource.MaxLag
	}
	return v.sound(twin)
}
