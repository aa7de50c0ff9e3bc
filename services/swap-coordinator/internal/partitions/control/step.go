package control

import (
	"cmp"
	"slices"

	"github.com/handover-dev/handover/shared/partitions"
)

// stepper takes each partition one step toward where it belongs, within the throttles.
type stepper struct {
	// revision is what the record's will be if this step changes it.
	revision   uint64
	paused     bool
	allHeard   bool
	partitions int // how many more may start a transition
	copies     map[string]int
	maxCopies  int
}

func (c *Controller) newStepper() *stepper {
	throttle := c.wish.Spec.Throttle
	s := &stepper{
		revision: c.record.Revision + 1, paused: c.wish.Maintenance, allHeard: len(c.unheard()) == 0, copies: map[string]int{},
		partitions: int(cmp.Or(throttle.Partitions, defaultInTransition)), maxCopies: int(cmp.Or(throttle.CopiesPerMember, defaultCopiesPerMember)),
	}
	for i := range c.views {
		v := &c.views[i]
		if v.moving = !v.resting && v.inTransition(); v.moving {
			s.partitions--
		}
		for _, name := range v.Joining {
			s.copies[name]++
		}
	}
	return s
}

// admit reports whether the partition may start something.
func (s *stepper) admit(v *view) bool {
	if !v.moving && s.partitions > 0 {
		v.moving = true
		s.partitions--
	}
	return v.moving
}

func (s *stepper) step(v *view) {
	if v.Deposed != "" && v.steppedDown() {
		v.Deposed, v.DeposedAt = "", 0
	}
	if v.Leader != "" && (v.broken(v.Leader) || v.replicas() == 0 && !s.paused) {
		s.depose(v)
	}
	if v.Deposed != "" {
		return
	}
	if v.replicas() == 0 && !s.paused || v.givenUp() {
		*v.Partition = Partition{Epoch: v.Epoch}
	}
	if len(v.Synced) == 0 {
		s.seed(v)
	}
	s.reviewJoining(v)
	if v.led() && v.Leader == "" {
		elect(v)
	}
	if !v.led() && slices.ContainsFunc(v.Synced, v.usable) && slices.ContainsFunc(v.Synced, v.wiped) {
		// Told to be online, it would take itself for whole. One that is usable has all that it had.
		v.Synced = without(v.Synced, v.wiped)
		v.newEpoch(false)
	}
	if !v.anchored() {
		return
	}
	v.Serving, v.Unborn = v.led(), false
	if !s.shed(v) && !s.handOver(v) {
		s.build(v)
	}
}

func (v *view) newEpoch(rollCall bool) { v.Epoch, v.RollCall = v.Epoch+1, rollCall }

func (s *stepper) depose(v *view) {
	if !v.members[v.Leader].down() {
		v.Deposed, v.DeposedAt = v.Leader, s.revision
	}
	v.Leader, v.Serving = "", false
}

func (v *view) steppedDown() bool {
	m, replica := v.members[v.Deposed], v.replica(v.Deposed)
	return m.down() || m.up() && m.report.Revision >= v.DeposedAt && (replica == nil || replica.State != partitions.Leader)
}

// givenUp reports whether a person has said that all who had every write are lost.
func (v *view) givenUp() bool {
	return len(v.Synced) > 0 && !slices.ContainsFunc(v.Synced, func(name string) bool {
		m := v.members[name]
		return !m.lost || !m.down() && !v.wiped(name)
	})
}

// seed starts a partition that the record knows nothing of: from the replicas with the highest epoch, or else empty.
func (s *stepper) seed(v *view) {
	stirring := slices.ContainsFunc(v.reported, func(r reported) bool { return r.State.Active() || r.Pending != "" })
	if !s.allHeard || stirring || v.replicas() == 0 {
		return
	}
	if highest := v.highestEpoch(); highest > 0 {
		for _, r := range v.reported {
			if r.Epoch == highest {
				v.Synced = with(v.Synced, r.by.name)
			}
		}
		// The lost record may have used epochs that nobody finished. None of them is as high as a new record's revision.
		v.Epoch = max(v.Epoch, highest, s.revision)
	} else if first := slices.IndexFunc(v.target, func(m *member) bool { return v.usable(m.name) }); first >= 0 && !s.paused && s.admit(v) {
		v.Synced, v.Unborn = []string{v.target[first].name}, true
	}
	if len(v.Synced) > 0 && !v.led() {
		v.newEpoch(false)
	}
}

// reviewJoining counts the replicas that have caught up, and gives up on those that cannot or need not.
func (s *stepper) reviewJoining(v *view) {
	for _, name := range v.Joining {
		if v.settled(name) {
			v.Synced, v.Joining = with(v.Synced, name), without(v.Joining, func(other string) bool { return other == name })
			s.copies[name]--
		}
	}
	if kept := without(v.Joining, func(name string) bool { return v.broken(name) || !v.wanted(name) }); len(kept) < len(v.Joining) {
		v.Joining = kept
		v.newEpoch(false) // The leader may be waiting for it already.
	}
}

func elect(v *view) {
	eligible := func(name string) bool {
		return slices.Contains(v.Synced, name) && v.usable(name) && v.members[name].Role.mayLead()
	}
	current := func(name string) bool { return v.replica(name) == nil || v.replica(name).Lag <= v.resource.MaxLag }
	if v.Leader = cmp.Or(v.preferred(func(name string) bool { return eligible(name) && current(name) }), v.preferred(eligible)); v.Leader != "" {
		v.newEpoch(true)
	}
}

// preferred returns the first member to pass the test: where it belongs, then any other that has it and stays, then the rest.
func (v *view) preferred(test func(string) bool) string {
	for _, m := range v.target {
		if test(m.name) {
			return m.name
		}
	}
	for _, stays := range []bool{true, false} {
		for _, name := range v.Synced {
			if (v.members[name].Role == Holder) == stays && test(name) {
				return name
			}
		}
	}
	return ""
}

// shed takes members out of Synced: the broken so that writes can go on, and the surplus once it is safe.
// It first calls the roll, since those that stay may have died without that being known yet.
func (s *stepper) shed(v *view) (acted bool) {
	surplus := func(name string) bool { return name != v.Leader && !v.wanted(name) }
	replaced := func(name string) bool { return slices.Contains(v.Synced, name) && v.usable(name) }
	leaving := v.broken
	switch {
	case slices.ContainsFunc(v.Synced, v.broken):
	case s.paused || !slices.ContainsFunc(v.Synced, surplus) || v.targets(replaced) < v.replicas():
		v.RollCall = false
		return false
	case !v.whole() || !s.admit(v):
		return false
	default:
		leaving = surplus
	}
	if v.RollCall {
		v.Synced = without(v.Synced, leaving)
	}
	v.newEpoch(!v.RollCall)
	return true
}

// handOver moves the leadership to the preferred member, or off one that is not to have it. It waits for copies, which a new epoch would start anew.
func (s *stepper) handOver(v *view) (acted bool) {
	if !v.led() || s.paused || len(v.Joining) > 0 {
		return false
	}
	heir := v.preferred(func(name string) bool { return v.members[name].Role == Holder && v.sound(name) })
	due := heir != "" && heir != v.Leader && (v.members[v.Leader].Role != Holder || len(v.target) > 0 && heir == v.target[0].name || v.whole() && !v.targeted(v.Leader))
	if due && s.admit(v) {
		s.depose(v)
		return true
	}
	return false
}

// build starts the copies that are missing. In maintenance it only lets a member catch up on what it has.
func (s *stepper) build(v *view) {
	start := func(m *member) {
		if m == nil || v.has(m.name) || !v.usable(m.name) || s.copies[m.name] >= s.maxCopies {
			return
		}
		if replica := v.replica(m.name); s.paused && (replica == nil || replica.Epoch == 0) || !s.admit(v) {
			return
		}
		v.Joining = with(v.Joining, m.name)
		s.copies[m.name]++
	}
	for _, m := range v.target {
		start(m)
		start(m.twin)
	}
	for _, name := range v.Synced {
		start(v.members[name].twin)
	}
}
