package datacluster

import (
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// begin takes an operation that has changed nothing yet to its start, or to an end.
func begin(p Procedure, s *Situation) Action {
	switch {
	case s.Op.Plan != nil && !s.Op.DryRun():
		return Write{record.Blocked(events.Failed, events.Blocker{
			Reason: "DataClusterLost", Message: "the DataCluster was removed, or its status lost, while this operation ran",
			Remedy: "make it again, and look for exclusions that are left with: handover get members",
		})}
	case s.Cluster == nil:
		return Write{record.Blocked(events.Rejected, NotFound(s.Op.Namespace, s.Op.Target))}
	case s.Problem() != nil:
		return s.endUnstarted(p, record.Blocked(events.Rejected, *s.Problem()))
	case s.Op.DryRun():
		return rehearse(p, s)
	case s.unwanted(p) != "":
		return s.endUnstarted(p, events.Progress{Kind: events.Cancelled, Message: s.unwanted(p) + ", before anything was changed"})
	case s.ahead() != nil:
		return s.Wait(*s.ahead(), Recheck)
	}

	proposal, refusal := p.Propose(&s.View, *s.Op.Request)
	switch {
	case refusal != nil:
		return s.endUnstarted(p, record.Blocked(events.Rejected, *refusal))
	case proposal.Satisfied != "":
		return s.endUnstarted(p, events.Progress{Kind: events.Succeeded, Message: proposal.Satisfied})
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Poll)
	}
	if a := s.inquire(p, &proposal); a != nil {
		return a
	}

	// The lock comes before the verdict, which another operation on the same data system could still change.
	mark := s.newMark(proposal)
	switch {
	case mark.Identity != "" && s.Lock == nil:
		return TakeLock{mark.Identity}
	case mark.Identity != "" && s.Lock.HeldBy != "":
		return s.Wait(queuedBehind(s.Lock.HeldBy), Poll)
	case proposal.refusal(s.Check) != nil:
		return s.endUnstarted(p, record.Blocked(events.Rejected, *proposal.refusal(s.Check)))
	case proposal.delay(s.Check) != nil:
		return s.Wait(*proposal.delay(s.Check), Recheck)
	}
	if a := s.takeTurn(proposal.Swap); a != nil {
		return a
	}
	s.warnings = proposal.Warnings
	if a := p.Wish(s, events.Accepted); a != nil {
		return a
	}
	return SetStatus{Operation: &mark, Members: merge(proposal.intents(&s.View, s.Op.ID, s.Check), s.Intent().Members)}
}

// NotFound refuses a request whose target is no DataCluster, nor a member of one.
func NotFound(namespace, target string) events.Blocker {
	return events.Blocker{
		Reason: "DataClusterNotFound", Message: fmt.Sprintf("namespace %s has no DataCluster for %s", namespace, target),
		Remedy: "list them with: kubectl get dataclusters -n " + namespace,
	}
}

// rehearse answers a dry run. It takes no lock, and waits for no other operation.
func rehearse(p Procedure, s *Situation) Action {
	if s.Op.CancelRequested() {
		return Write{events.Progress{Kind: events.Cancelled, Message: "cancelled on request"}}
	}
	proposal, refusal := p.Propose(&s.View, *s.Op.Request)
	switch {
	case refusal != nil:
		return Write{record.Blocked(events.Rejected, *refusal)}
	case proposal.Satisfied != "":
		return Write{events.Progress{Kind: events.Succeeded, Message: "dry run: " + proposal.Satisfied}}
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Poll)
	}
	if a := s.inquire(p, &proposal); a != nil {
		return a
	}

	refusal, s.warnings = proposal.refusal(s.Check), proposal.Warnings
	switch {
	case s.Op.Plan == nil:
		entry := planned(p, s, s.newMark(proposal), proposal.intents(&s.View, s.Op.ID, s.Check))
		for _, blocker := range []*events.Blocker{refusal, s.ahead(), proposal.delay(s.Check)} {
			if blocker != nil {
				entry.Plan.Blockers = append(entry.Plan.Blockers, *blocker)
			}
		}
		return Write{entry}
	case refusal != nil:
		return Write{record.Blocked(events.Rejected, *refusal)}
	case len(s.Op.Plan.Blockers) > 0:
		return Write{events.Progress{Kind: events.Succeeded, Message: "dry run: this would wait, because " + s.Op.Plan.Blockers[0].Message}}
	}
	return Write{events.Progress{Kind: events.Succeeded, Message: "dry run: nothing is in the way, and nothing was changed"}}
}

// inquire returns the next question before a start, or nil once all are answered.
func (s *Situation) inquire(p Procedure, proposal *Proposal) Action {
	if a := proposal.prepare(p, s, *s.Op.Request); a != nil || s.Check != nil {
		return a
	}
	return proposal.check(&s.View)
}

// ahead names the operation whose turn on this cluster it is, unless it is ours (rule OneAtATime).
func (s *Situation) ahead() *events.Blocker {
	// An operation still needs its mark until its record has ended.
	if mark := s.Cluster.Status.Operation; mark != nil && mark.ID != s.Op.ID && (mark.Active() || s.Marked.Unfinished() && s.Marked.Plan != nil) {
		return new(queuedBehind(mark.ID))
	}
	if i := slices.IndexFunc(s.Others, func(other *record.Record) bool { return other.Order < s.Op.Order }); i >= 0 {
		return new(queuedBehind(s.Others[i].ID))
	}
	return nil
}

func queuedBehind(operation string) events.Blocker {
	return events.Blocker{
		Reason: "Queued", Rule: events.OneAtATime, Message: "operation " + operation + " has the data system first",
		Remedy: "wait for it, or cancel it",
	}
}

func (s *Situation) newMark(proposal Proposal) v1alpha1.OperationStatus {
	mark := v1alpha1.OperationStatus{
		ID: s.Op.ID, Verb: string(s.Op.Verb), Target: s.Op.Target, Source: s.Op.Request.Source,
		Phase: v1alpha1.PhaseRunning, Identity: s.Check.Survey.Identity,
		From: s.Size(), To: proposal.To, FirstOrdinal: kube.FirstOrdinal(s.StatefulSet), StatefulSetUID: s.StatefulSet.UID,
		Swap: proposal.Swap,
	}
	if last := s.Cluster.Status.Operation; mark.Identity == "" && last != nil {
		mark.Identity = last.Identity
	}
	return mark
}

func (s *Situation) endUnstarted(p Procedure, end events.Progress) Action {
	if s.Problem() == nil && !s.Op.DryRun() {
		if a := p.Wish(s, end.Kind); a != nil {
			return a
		}
	}
	if end.Kind == events.Cancelled && !s.Fenced && !s.Cluster.Status.Operation.Active() {
		return Fence{}
	}
	return Write{end}
}
