// Package rollout decides how fast a change may spread over many objects: a canary, then
// batches that double, a soak after each, and a halt when too many fail.
//
// It knows nothing of what the objects are, and keeps nothing: a plan tells it where each one stands.
package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// State is where a member stands in a rollout.
type State int

const (
	// Pending needs the change, and can take it now.
	Pending State = iota
	// Offline needs the change and cannot take it now. It holds no slot.
	Offline
	// Running is being changed.
	Running
	// Soaking was changed in the latest batch, and is well so far.
	Soaking
	// Done was changed by this rollout, and has soaked.
	Done
	// Settled had the change before this rollout. It shows that the change can work, but lets no batch grow.
	Settled
	// Failed did not take the change, or went bad while it soaked.
	Failed
	// Skipped cannot take the change and was left as it was, which says nothing against the change.
	Skipped
)

// Member is one of the objects.
type Member struct {
	Name  string
	State State
	// Group names the change that it gets. Each group has its own canary, and a batch is of one group.
	Group string
	// Undo marks a change that takes an earlier one back. The failures of other changes do not halt it.
	Undo bool
}

// Policy is how careful a rollout is. The zero value changes one member at a time, and halts at the first failure.
type Policy struct {
	// MaxUnavailable is the largest batch. A percentage is of all members, rounded down. It is never less than one.
	MaxUnavailable intstr.IntOrString
	// MaxFailures is how many members may fail. A canary never may.
	MaxFailures int
	// Soak is how long a batch must stay well.
	Soak time.Duration
	// Paused starts no batch. One that has started runs to its end.
	Paused bool
}

// Verdict is what a rollout does next.
type Verdict string

// The verdicts, each with the members that a [Decision] names.
const (
	Start    Verdict = "Start"    // the next batch
	Busy     Verdict = "Busy"     // those that are running
	Soak     Verdict = "Soak"     // those that are soaking
	Soaked   Verdict = "Soaked"   // those to count as done from now on
	Halted   Verdict = "Halted"   // those that failed
	Paused   Verdict = "Paused"   // those that are held back
	Stranded Verdict = "Stranded" // those that are offline, and all that is left
	Finished Verdict = "Finished" // those that failed or were skipped
)

// Decision is a verdict, and the members that it is about.
type Decision struct {
	Verdict Verdict
	Names   []string
	// Left is the rest of the soak.
	Left time.Duration
}

// Decide says what to do next. Members are taken in the given order, and soaked is how long the latest batch has been watched.
func Decide(policy Policy, members []Member, soaked time.Duration) Decision {
	if running := named(members, Running); len(running) > 0 {
		return Decision{Verdict: Busy, Names: running}
	}
	eligible := members
	if policy.halts(members) {
		eligible = slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.Undo })
		if policy.halts(eligible) || len(named(eligible, Pending)) == 0 {
			return Decision{Verdict: Halted, Names: named(members, Failed)}
		}
	}
	soaking, pending, offline := named(members, Soaking), named(eligible, Pending), named(members, Offline)
	switch {
	case len(soaking) > 0 && soaked < policy.Soak:
		return Decision{Verdict: Soak, Names: soaking, Left: policy.Soak - soaked}
	case len(soaking) > 0:
		return Decision{Verdict: Soaked, Names: soaking}
	case len(pending) > 0 && policy.Paused:
		return Decision{Verdict: Paused, Names: pending}
	case len(pending) > 0:
		return Decision{Verdict: Start, Names: batch(eligible, policy.largestBatch(len(members)))}
	case len(offline) > 0:
		return Decision{Verdict: Stranded, Names: offline}
	}
	return Decision{Verdict: Finished, Names: named(members, Failed, Skipped)}
}

// halts reports whether too many have failed, or a change that has never been seen to work.
func (p Policy) halts(members []Member) bool {
	works := map[string]bool{}
	for _, m := range members {
		if m.State == Soaking || m.State == Done || m.State == Settled {
			works[m.Group] = true
		}
	}
	canaryFailed := slices.ContainsFunc(members, func(m Member) bool { return m.State == Failed && !works[m.Group] })
	return canaryFailed || len(named(members, Failed)) > p.MaxFailures
}

func (p Policy) largestBatch(members int) int {
	size, _ := intstr.GetScaledValueFromIntOrPercent(&p.MaxUnavailable, members, false) // What cannot be read counts as one.
	return max(1, size)
}

// batch is one larger than all that went well before it, which makes 1, 2, 4, 8.
func batch(members []Member, limit int) []string {
	first := members[slices.IndexFunc(members, func(m Member) bool { return m.State == Pending })]
	group := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Group != first.Group })
	pending := named(group, Pending)
	return pending[:min(len(named(group, Done))+1, limit, len(pending))]
}

func named(members []Member, states ...State) (names []string) {
	for _, m := range members {
		if slices.Contains(states, m.State) {
			names = append(names, m.Name)
		}
	}
	return names
}
