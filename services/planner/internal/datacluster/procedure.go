package datacluster

import (
	"cmp"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Procedure is the part of a plan that is its own. All its methods are pure.
type Procedure interface {
	Verb() events.Verb
	// Concerns reports whether a request's target is the cluster, or one of its members.
	Concerns(target string, cluster *v1alpha1.DataCluster) bool
	// Wishes returns the requests that the objects themselves make. Equal wishes have equal ids.
	Wishes(v *View) []events.Request

	// Propose says what the request would take, or why it cannot be served.
	Propose(v *View, request events.Request) (Proposal, *events.Blocker)
	// Describe tells the plan for the members.
	Describe(v *View, op v1alpha1.OperationStatus, members []v1alpha1.MemberIntent) events.Plan
	// Overtaken says why the operation is no longer wanted, or returns "".
	// It is asked until the point of no return.
	Overtaken(s *Situation) string
	// Wish returns what must be written to the spec for it to agree with the operation, or nil. It is
	// asked just before the start with state Accepted, and before any end with that end.
	Wish(s *Situation, state events.Kind) Action
	// Proceed decides the next step of an operation that has started, up to [Situation.End].
	Proceed(s *Situation) Action
}

// Preparer is a [Procedure] that must find out more before the data system is asked.
type Preparer interface {
	// Prepare completes a proposal, and returns nil once it needs no more answers. The situation may have no operation.
	Prepare(s *Situation, request events.Request, proposal *Proposal) Action
}

// Undoer is a [Procedure] that has more to undo than its members' goals.
type Undoer interface {
	// Undo returns nil once the operation may end as cancelled.
	Undo(s *Situation, why string) Action
}

// Proposal is what a request would take.
type Proposal struct {
	// To is the size afterwards.
	To int32
	// Members get these goals. Their Operation, and what the survey says of them, are filled in later.
	Members []v1alpha1.MemberIntent
	// Satisfied, if not "", says why there is nothing to do.
	Satisfied string

	// Swap is set if a member is to be swapped. Members is then its twin.
	Swap *v1alpha1.SwapStatus
	// Refusal, Wait and Warnings are what a [Preparer] has found.
	Refusal, Wait *events.Blocker
	Warnings      []string
}

// prepare returns the procedure's next question about its proposal, or nil once all are answered.
func (p *Proposal) prepare(procedure Procedure, s *Situation, request events.Request) Action {
	if preparer, ok := procedure.(Preparer); ok {
		return preparer.Prepare(s, request, p)
	}
	return nil
}

// excludes reports whether the proposal takes data off any member.
func (p Proposal) excludes() bool {
	return slices.ContainsFunc(p.Members, func(m v1alpha1.MemberIntent) bool { return m.Goal.Excludes() })
}

// check asks about the proposal's members together with those that are excluded already.
func (p Proposal) check(v *View) AskCheck {
	ask := AskCheck{Question: wire.CheckQuestion{Cluster: wire.Ref(v.Cluster)}, Leaving: v.Leaving(p.Members)}
	if p.Swap != nil {
		ask.Question.Twin = &p.Members[0]
	}
	if p.excludes() {
		ask.Question.Excluded = slices.DeleteFunc(merge(p.Members, v.Intent().Members), func(m v1alpha1.MemberIntent) bool { return !m.Goal.Excludes() })
	}
	return ask
}

// refusal says what in the answer rules the proposal out, if anything.
func (p Proposal) refusal(answer *wire.CheckAnswer) *events.Blocker {
	return cmp.Or(p.Refusal, answer.Survey.Fault, answer.Refusal)
}

// delay says what in the answer must pass first, if anything. Adding
// or swapping members needs no healthy system: it may well be the cure.
func (p Proposal) delay(answer *wire.CheckAnswer) *events.Blocker {
	switch survey := answer.Survey; {
	case p.Swap != nil:
		return cmp.Or(p.Wait, survey.Unreachable, answer.Wait)
	case !p.excludes():
		return nil
	case survey.Unreachable != nil:
		return survey.Unreachable
	case survey.Unhealthy != nil:
		return survey.Unhealthy
	}
	return answer.Wait
}

// intents returns the proposal's members as they are to be recorded.
func (p Proposal) intents(v *View, operation string, answer *wire.CheckAnswer) []v1alpha1.MemberIntent {
	members := slices.Clone(p.Members)
	for i := range members {
		m := &members[i]
		m.Operation = operation
		if m.Partner != nil {
			*m = Twin(operation, m.Name, m.Partner.Name, answer)
			// One that was swapped out is so again if this swap is undone, or nobody would ever clear its exclusion.
			if earlier := v.Intent().Member(m.Name); earlier != nil && earlier.Evacuation == v1alpha1.EvacuatedBySwap {
				m.Evacuation = earlier.Evacuation
			}
		}
		found := answer.Survey.Member(m.Name)
		if found == nil || !m.Goal.Excludes() {
			continue
		}
		m.ID, m.Address, m.Held = found.ID, found.Address, found.Holds
		// An exclusion that is there before any of ours is someone else's (rule OnlyOurs).
		if earlier := v.Intent().Member(m.Name); earlier != nil {
			m.Foreign = earlier.Foreign
		} else {
			m.Foreign = found.Excluded
		}
	}
	return members
}

// Twin returns the intent that has a twin filled, with what the answer says of its source.
func Twin(operation, twin, source string, answer *wire.CheckAnswer) v1alpha1.MemberIntent {
	m := v1alpha1.MemberIntent{Name: twin, Goal: v1alpha1.GoalFilled, Operation: operation, Partner: &v1alpha1.Partner{Name: source, Assignment: answer.Assignment}}
	if found := answer.Survey.Member(source); found != nil {
		m.Held, m.Partner.ID, m.Partner.Address, m.Partner.Foreign = found.Holds, found.ID, found.Address, found.Excluded
	}
	return m
}

// merge returns first, and then those of rest that it does not name.
func merge(first, rest []v1alpha1.MemberIntent) []v1alpha1.MemberIntent {
	merged := v1alpha1.Intent{Members: slices.Clone(first)}
	for _, m := range rest {
		if merged.Member(m.Name) == nil {
			merged.Members = append(merged.Members, m)
		}
	}
	return merged.Members
}
