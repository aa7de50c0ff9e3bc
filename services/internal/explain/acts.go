package explain

import (
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
)

// Entry is a step in a record.
type Entry struct {
	Number   int             `json:"number"`
	Time     time.Time       `json:"time"`
	Step     events.StepName `json:"step"`
	Member   string          `json:"member,omitempty"`
	Message  string          `json:"message"`
	Evidence []string        `json:"evidence,omitempty"`
}

// Act is a step that cannot be taken back.
type Act struct {
	Entry
	// Permit and Proof are the last that the record holds for the step's member before it.
	Permit *Entry `json:"permit,omitempty"`
	Proof  *Entry `json:"proof,omitempty"`
}

// Acts returns the irreversible steps of an operation, in order.
func Acts(op *events.Operation) []Act {
	var acts []Act
	for i, p := range op.Events {
		if p.Step == nil || !irreversible(*p.Step) {
			continue
		}
		// The point of no return is about no one member, and follows the proof for whichever goes first.
		last := func(matches func(*events.Step) bool) *Entry {
			for _, earlier := range slices.Backward(op.Events[:i]) {
				if s := earlier.Step; s != nil && matches(s) && (p.Step.Member == "" || s.Member == p.Step.Member) {
					return new(entryOf(earlier))
				}
			}
			return nil
		}
		acts = append(acts, Act{
			Entry:  entryOf(p),
			Permit: last(func(s *events.Step) bool { return s.Name == events.StepPermitted }),
			Proof:  last(func(s *events.Step) bool { return len(s.Evidence) > 0 }),
		})
	}
	return acts
}

func irreversible(step events.Step) bool {
	switch step.Name {
	case events.StepPointOfNoReturn, events.StepCommitted, events.StepForgotten, events.StepVolumesDeleted, events.StepSessionEnded:
		return true
	case events.StepResized:
		return step.Member != "" // A growth removes nobody.
	case events.StepProven, events.StepGateOpen:
		return false // They are the grounds of what follows.
	}
	return len(step.Evidence) > 0
}

func entryOf(p events.Progress) Entry {
	return Entry{Number: p.Number, Time: p.Time, Step: p.Step.Name, Member: p.Step.Member, Message: p.Message, Evidence: p.Step.Evidence}
}
