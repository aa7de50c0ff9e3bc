package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

const (
	remedyWait   = "wait; if it lasts, read the logs of its members"
	remedyResume = "remove the annotation " + v1alpha1.MaintenanceAnnotation + " from the DataCluster"
	remedyRoom   = "add members or capacity, or lower the resource's replicas or weights"
)

// ailment says why the partition would not be served and fully replicated without the member named, which may be "".
// Only that member's own replica is excused, and only those that pass the test are believed.
func (c *Controller) ailment(v *view, except string, believed func(*member) bool) *events.Blocker {
	if v.replicas() == 0 {
		return nil
	}
	if stuck := c.stuck(v, except); stuck != nil {
		return stuck
	}
	good := func(name string) bool {
		m := v.members[name]
		return name != except && m.Role.mayLead() && v.sound(name) && believed(m)
	}
	needed := v.replicas()
	if except != "" && (v.targeted(except) || slices.Contains(v.Synced, except)) {
		needed--
	}
	have := count(v.Synced, good)
	if have >= needed && (v.anchored() || except != "") {
		return nil
	}
	why, remedy := fmt.Sprintf("there is room for only %d", len(v.target)), remedyRoom
	if culprit := v.preferred(func(name string) bool { return name != except && !good(name) }); culprit != "" {
		cause := c.shortfall(v, v.members[culprit])
		why, remedy = cause.Message, cause.Remedy
	} else if len(v.target) >= needed {
		why, remedy = "its leader is changing", remedyWait
	}
	return &events.Blocker{
		Reason: "UnderReplicated", Rule: events.KeepReplication, Partition: v.id.String(), Remedy: remedy,
		Message: fmt.Sprintf("%s has %d of %d replicas in service: %s", v.id, have, v.replicas(), why),
	}
}

// stuck says why nobody has a partition who could serve it, if so.
func (c *Controller) stuck(v *view, except string) *events.Blocker {
	giveUp := func(names []string) string {
		return fmt.Sprintf("bring them back; if their data is gone for good, annotate the DataCluster with %s=%s", v1alpha1.LostMembersAnnotation, strings.Join(names, ","))
	}
	if len(v.Synced) == 0 {
		blocker := &events.Blocker{Reason: "Unplaced", Partition: v.id.String(), Message: v.id.String() + " has not been placed yet", Remedy: remedyWait}
		switch unheard := c.unheard(); {
		case len(unheard) > 0:
			blocker.Reason, blocker.Remedy = "MembersUnheard", "check that they run and can reach NATS, or "+giveUp(unheard)
			blocker.Message = fmt.Sprintf("%s is placed only when every member has said what it holds, and %s did not", v.id, some(unheard))
		case len(v.target) == 0:
			blocker.Message, blocker.Remedy = "no member has room for "+v.id.String(), remedyRoom
		case c.wish.Maintenance:
			blocker.Remedy = remedyResume
		}
		return blocker
	}
	if slices.ContainsFunc(v.Synced, func(name string) bool { return name == except || !v.members[name].down() && !v.wiped(name) }) {
		return nil
	}
	return &events.Blocker{
		Reason: "Unavailable", Rule: events.KeepReplication, Partition: v.id.String(), Remedy: giveUp(v.Synced),
		Message: fmt.Sprintf("all who have every write of %s are down, or came back without it: %s", v.id, some(v.Synced)),
	}
}

// shortfall says why a member's replica is not sound, or was not confirmed just now.
func (c *Controller) shortfall(v *view, m *member) events.Blocker {
	replica := cmp.Or(v.replica(m.name), &partitions.Replica{State: partitions.Offline})
	b := events.Blocker{Reason: driver.ReasonWrongState, Partition: v.id.String(), Remedy: remedyWait}
	switch {
	case !m.up():
		b.Reason, b.Message, b.Remedy = "MemberDown", m.name+" is down", "see why it does not run, or cannot reach NATS"
	case m.disables(v.id):
		b.Reason, b.Message = "Disabled", fmt.Sprintf("%s is disabled on %s", v.id, m.name)
		b.Remedy = fmt.Sprintf("take it out of the annotation %s of pod %s", v1alpha1.DisabledAnnotation, m.name)
	case replica.State == partitions.Error:
		b.Message, b.Remedy = fmt.Sprintf("%s is in ERROR on %s: %.200s", v.id, m.name, replica.Error), "mend that; it is tried again by itself"
	case v.has(m.name) && !v.settled(m.name):
		b.Reason, b.Message = driver.ReasonPendingTransition, fmt.Sprintf("%s is on its way from %s to %s on %s", v.id, replica.State, v.state(m.name), m.name)
	case !v.has(m.name):
		b.Message = fmt.Sprintf("%s is %s on %s, and waits for its turn to be %s", v.id, replica.State, m.name, v.state(m.name))
		if c.wish.Maintenance {
			b.Reason, b.Message, b.Remedy = "Maintenance", fmt.Sprintf("%s is not copied to %s during maintenance", v.id, m.name), remedyResume
		}
	case replica.Lag > v.resource.MaxLag:
		b.Reason, b.Message = driver.ReasonLagging, fmt.Sprintf("%s lags by %d on %s, and maxLag is %d", v.id, replica.Lag, m.name, v.resource.MaxLag)
		b.Remedy = "wait, or raise the resource's maxLag"
	case !m.Role.mayLead():
		b.Message = m.name + " is a twin, and does not count yet"
	default:
		b.Reason, b.Message = "NoAnswer", m.name+" did not answer just now"
	}
	return b
}

// unhealthy returns the first partition's ailment, and says how many more have one.
func (c *Controller) unhealthy(except string, believed func(*member) bool) (first *events.Blocker) {
	more := 0
	for i := range c.views {
		if ailment := c.ailment(&c.views[i], except, believed); first == nil {
			first = ailment
		} else if ailment != nil {
			more++
		}
		if first != nil && first.Reason == "MembersUnheard" {
			break
		}
	}
	if more > 0 {
		first.Message += fmt.Sprintf(" (and %d more partitions)", more)
	}
	return first
}

func anyone(*member) bool { return true }

// some lists the first few of a list.
func some[T any](all []T) string {
	const shown = 5
	var words []string
	for _, item := range all[:min(len(all), shown)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(all) > shown {
		words = append(words, fmt.Sprintf("and %d more", len(all)-shown))
	}
	return strings.Join(words, ", ")
}

// Tally counts partitions by how they are.
type Tally struct{ Whole, Moving, UnderReplicated, Unavailable int }

// Tally counts each partition once, by the worst that is true of it.
func (c *Controller) Tally() (t Tally) {
	for i := range c.views {
		switch v := &c.views[i]; {
		case v.replicas() == 0:
		case !slices.ContainsFunc(v.Synced, v.usable) || v.led() && !v.Serving && !v.moving:
			t.Unavailable++
		case v.urgent:
			t.UnderReplicated++
		case v.moving || !v.whole():
			t.Moving++
		default:
			t.Whole++
		}
	}
	return t
}
