package control

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions/placement"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// Answer answers the driver as of the last step. For a call that is Fresh, only members that have answered the last probe are believed.
func (c *Controller) Answer(q wire.PartitionsQuestion) wire.PartitionsAnswer {
	a := wire.PartitionsAnswer{Call: q.Call}
	switch q.Call {
	case wire.CallSurvey:
		a.Survey = c.survey()
	case wire.CallCheck:
		a.Verdict = c.check(q.Members)
	case wire.CallDrain:
		for _, name := range q.Members {
			a.Draining = append(a.Draining, c.draining(c.member(name)))
		}
	case wire.CallProve:
		a.Proof = c.prove(c.member(q.Member))
	case wire.CallClear:
		a.Pending = c.uncleared(c.member(q.Member))
	case wire.CallAdmit:
		for _, name := range q.Members {
			a.Pending = cmp.Or(a.Pending, c.unadmitted(c.member(name)))
		}
	case wire.CallSpare:
		a.Absence = c.spare(c.member(q.Member))
	case wire.CallCheckSwap:
		a.Verdict = c.checkSwap(c.member(q.Member), c.member(q.Twin))
	case wire.CallFill:
		a.Filling = c.filling(c.member(q.Member), c.member(q.Twin))
	case wire.CallCompare:
		a.Comparison = c.compare(c.member(q.Member), c.member(q.Twin))
	case wire.CallAbandon:
		a.Pending = c.draining(c.member(q.Twin)).Pending
	default:
		a.Call = ""
	}
	return a
}

// member takes a pod that is not known for one that is idle and down.
func (c *Controller) member(name string) *member {
	return cmp.Or(c.members[name], &member{name: name, Enrolment: Enrolment{Seat: Seat{Role: Idle}}})
}

func (c *Controller) survey() driver.Survey {
	survey := driver.Survey{Identity: c.wish.Identity, Unit: "replicas", Warnings: slices.Clone(c.wish.Warnings)}
	recorded, leads := map[string]int{}, map[string]int{}
	for i := range c.views {
		leads[c.views[i].Leader]++
		for _, name := range c.views[i].Synced {
			recorded[name]++
		}
	}
	for _, name := range sortedKeys(c.members) {
		m := c.members[name]
		if _, seated := c.wish.Seats[name]; m.down() && recorded[name] == 0 && (!seated || m.Optional) {
			continue
		}
		state := driver.MemberState{Name: name, ID: name, Holds: int64(max(recorded[name], len(m.report.Replicas))), Down: m.down(), Excluded: m.Role == Evacuee}
		if slices.Contains(m.Disabled, Everything) {
			state.Role = "disabled"
		} else if leads[name] > 0 {
			state.Role = fmt.Sprint("leads ", leads[name])
		}
		survey.Members = append(survey.Members, state)
		if strays := c.strays[name]; len(strays) > 0 {
			survey.Warnings = append(survey.Warnings, unmovable(name, strays).Message)
		}
	}
	// A replica that only answers a roll call is still in service, and does not make the cluster flap between healthy and not.
	if tally := c.Tally(); tally.Unavailable+tally.UnderReplicated > 0 {
		survey.Unhealthy = c.unhealthy("", anyone)
	}
	if c.wish.Maintenance {
		survey.Warnings = append(survey.Warnings, "nothing is moved during maintenance: to end it, "+remedyResume)
	}
	if len(c.wish.Lost) > 0 {
		survey.Warnings = append(survey.Warnings, fmt.Sprintf("no partition waits for %s, even if writes are lost: remove the annotation %s once all are served", some(c.wish.Lost), v1alpha1.LostMembersAnnotation))
	}
	return survey
}

func unmovable(name string, strays []partitions.Partition) *events.Blocker {
	return &events.Blocker{
		Reason: "Unmovable", Rule: events.ProvenEmpty, Partition: strays[0].String(),
		Message: fmt.Sprintf("%s has %s, which spec.driver.partitions does not list", name, some(strays)),
		Remedy:  "list the resource again to have it moved, or list it with replicas: 0 to have it deleted",
	}
}

func (c *Controller) check(excluded []string) (verdict driver.Verdict) {
	if len(excluded) == 0 {
		return verdict
	}
	// Members that are down now may come back, so they are no reason to refuse.
	holders := map[string]*member{}
	for name, m := range c.members {
		if (m.Role == Holder || m.Role == Evacuee) && !slices.Contains(excluded, name) {
			holders[m.LogicalID] = m
		}
	}
	placed, zones := placement.Place(slotsOf(holders), resourcesOf(c.wish.Spec)), map[string]bool{}
	for _, m := range holders {
		zones[m.Zone] = true
	}
	for _, resource := range c.wish.Spec.Resources {
		short := slices.IndexFunc(placed[resource.Name], func(ids []string) bool { return len(ids) < int(resource.Replicas) })
		switch {
		case len(holders) < int(resource.Replicas):
			verdict.Refusal = &events.Blocker{
				Reason: "TooFewMembers", Rule: events.KeepReplication, Remedy: "keep more members, or lower the resource's replicas",
				Message: fmt.Sprintf("resource %s has %d replicas, and %d members would be left", resource.Name, resource.Replicas, len(holders)),
			}
		case short >= 0:
			verdict.Refusal = &events.Blocker{
				Reason: "NoCapacity", Rule: events.KeepReplication, Remedy: remedyRoom,
				Message: fmt.Sprintf("the %d members that would be left have no room for all replicas of %s/%d", len(holders), resource.Name, short),
			}
		case len(zones) < int(resource.Replicas) && !zones[""]:
			verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("the %d replicas of resource %s will share %d zones", resource.Replicas, resource.Name, len(zones)))
		}
	}
	return verdict
}

func (c *Controller) draining(m *member) driver.Draining {
	d := driver.Draining{Synced: m.Role != Holder && m.Role != Twin}
	strays := c.strays[m.name]
	d.Holds = int64(len(strays))
	for i := range c.views {
		v := &c.views[i]
		if !v.has(m.name) && v.replica(m.name) == nil {
			continue
		}
		if d.Holds++; d.Pending == nil {
			d.Pending = c.stillOn(v, m)
		}
	}
	switch {
	case !d.Synced:
		d.Pending = notSeenYet(m)
	case d.Pending == nil && len(strays) > 0:
		d.Pending = unmovable(m.name, strays)
	}
	return d
}

func notSeenYet(m *member) *events.Blocker {
	return &events.Blocker{
		Reason: "NotSeenYet", Message: "the swap-coordinator has not seen the new goal of " + m.name + " yet", Remedy: "wait; if it lasts, check the watcher",
	}
}

// stillOn says why a member that is to be empty has not let go of a partition.
func (c *Controller) stillOn(v *view, m *member) *events.Blocker {
	b := &events.Blocker{Reason: "Moving", Partition: v.id.String(), Message: fmt.Sprintf("%s is leaving %s", v.id, m.name), Remedy: remedyWait}
	late := slices.IndexFunc(v.target, func(other *member) bool { return !v.sound(other.name) })
	switch replica := v.replica(m.name); {
	case c.wish.Maintenance:
		b.Reason, b.Message, b.Remedy = "Maintenance", fmt.Sprintf("%s stays on %s during maintenance", v.id, m.name), remedyResume
	case late >= 0:
		cause := c.shortfall(v, v.target[late])
		b.Rule, b.Message, b.Remedy = events.KeepReplication, fmt.Sprintf("%s stays on %s while %s", v.id, m.name, cause.Message), cause.Remedy
	case len(v.target) < v.replicas():
		b.Rule, b.Message, b.Remedy = events.KeepReplication, fmt.Sprintf("no other member has room for %s", v.id), remedyRoom
	case replica != nil && replica.State == partitions.Error:
		b.Message = c.shortfall(v, m).Message
	}
	return cmp.Or(c.stuck(v, ""), b)
}

func (c *Controller) prove(m *member) (proof driver.Proof) {
	if !m.down() && !c.fresh(m) {
		proof.Doubt = &events.Blocker{Reason: "NoAnswer", Rule: events.ProvenEmpty, Message: m.name + " did not answer just now", Remedy: remedyWait}
		return proof
	}
	if proof.Doubt = cmp.Or(c.draining(m).Pending, c.unhealthy("", c.fresh)); proof.Doubt != nil {
		return proof
	}
	own := m.name + " reported just now that it has no replica"
	if m.down() {
		own = m.name + " is down, and no partition counts on it"
		proof.KeepVolumes = m.name + " did not answer, so its volumes may have replicas that it never deleted"
	}
	proof.Evidence = []string{own, fmt.Sprintf("other members confirmed just now every replica of all %d partitions", len(c.views))}
	return proof
}

func (c *Controller) uncleared(m *member) *events.Blocker {
	for i := range c.views {
		if v := &c.views[i]; slices.Contains(v.Synced, m.name) {
			return &events.Blocker{
				Reason: driver.ReasonStillHolds, Rule: events.ProvenEmpty, Partition: v.id.String(),
				Message: fmt.Sprintf("%s still counts on %s", v.id, m.name), Remedy: remedyWait,
			}
		}
	}
	return nil
}

func (c *Controller) unadmitted(m *member) *events.Blocker {
	switch {
	case !m.up():
		return &events.Blocker{Reason: "MemberDown", Message: m.name + " has not reported", Remedy: "see why it does not run, or cannot reach NATS"}
	case m.Role != Holder:
		return notSeenYet(m)
	}
	for i := range c.views {
		if v := &c.views[i]; v.targeted(m.name) && !v.sound(m.name) && !m.disables(v.id) {
			return new(c.shortfall(v, m))
		}
	}
	return nil
}

func (c *Controller) spare(m *member) driver.Absence {
	return driver.Absence{Doubt: c.unhealthy(m.name, c.fresh), SoleCopy: c.soleCopies(m)}
}

// soleCopies says which partitions nobody else has every write of, or returns "".
func (c *Controller) soleCopies(m *member) string {
	var sole []partitions.Partition
	for i := range c.views {
		if v := &c.views[i]; len(v.Synced) == 1 && v.Synced[0] == m.name {
			sole = append(sole, v.id)
		}
	}
	return some(sole)
}
