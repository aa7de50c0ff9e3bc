package http

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *httpDriver) Spare(ctx context.Context, pod string) (driver.Absence, error) {
	all, err := d.pollFor(ctx, driver.SpareTimeout/2)
	if err != nil {
		return driver.Absence{}, err
	}
	if self := all.of(pod); self.idle && self.err == nil && self.state.outside() {
		return driver.Absence{}, nil
	}
	// Only its silence is excused. If it calls the application unhealthy, it may be the one member that knows.
	heard := slices.DeleteFunc(all, func(a answer) bool { return a.name == pod && a.err != nil })
	if doubt := cmp.Or(heard.unhealthy(), heard.joiningBesides(pod)); doubt != nil {
		return driver.Absence{Doubt: doubt}, nil
	}
	self := slices.IndexFunc(heard, func(a answer) bool { return a.name == pod })
	if self < 0 {
		return driver.Absence{Unknown: "it does not answer"}, nil
	}
	return driver.Absence{SoleCopy: heard[self].soleCopy()}, nil
}

func (all answers) joiningBesides(pod string) *events.Blocker {
	for _, a := range all {
		if a.state == joining && a.name != pod {
			return &events.Blocker{
				Reason: "Joining", Rule: events.KeepReplication, Message: a.saying("%s is still taking on its share", a.name), Remedy: remedyLogs,
			}
		}
	}
	return nil
}

// soleCopy takes a member that does not count its sole copies to have no other kind.
func (s status) soleCopy() string {
	switch unit := cmp.Or(s.unit, defaultUnit); {
	case s.soleCopies == nil && s.holds > 0:
		return fmt.Sprintf(`up to %d %s (its status has no "soleCopies")`, s.holds, unit)
	case s.soleCopies != nil && *s.soleCopies > 0:
		return fmt.Sprintf("%d %s", *s.soleCopies, unit)
	}
	return ""
}
