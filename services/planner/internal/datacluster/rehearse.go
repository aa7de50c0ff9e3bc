package datacluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// Rehearsal is what a dry run would find in a request's way.
type Rehearsal struct {
	// Refusal will not pass by waiting; Wait may.
	Refusal, Wait *events.Blocker
	// Answered is false if the request could not be judged. Wait then says why.
	Answered bool
	// Pod is the target, if nothing was refused.
	Pod *corev1.Pod
}

// Rehearse is a dry run that leaves no record, for a request whose target is the pod with that UID.
func (sh *Shell) Rehearse(ctx context.Context, request events.Request, pod types.UID) (Rehearsal, error) {
	p := sh.procedures.of(request.Verb)
	op := &record.Record{Operation: events.Operation{Namespace: request.Namespace, ID: request.ID, Verb: request.Verb, Target: request.Target, Request: &request}}
	view, err := sh.viewFor(ctx, p, op)
	s := &Situation{View: view, Op: op}
	switch target := s.Pod(request.Target); {
	case err != nil:
		return Rehearsal{}, err
	case s.Cluster == nil:
		return Rehearsal{Refusal: new(NotFound(request.Namespace, request.Target)), Answered: true}, nil
	case s.Problem() != nil:
		return Rehearsal{Refusal: s.Problem(), Answered: true}, nil
	case target == nil || target.UID != pod:
		return Rehearsal{Wait: &events.Blocker{Reason: "PodChanged", Rule: events.LookBeforeDestroying, Message: "it has just gone, or been made again"}}, nil
	case s.Cluster.Status.Operation.Active():
		// What that operation does to the members would be mistaken for a refusal.
		return Rehearsal{Wait: new(queuedBehind(s.Cluster.Status.Operation.ID))}, nil
	}
	// Its caller has other things to do in its pass, so all the questions together get the time of one.
	asking, cancel := context.WithTimeout(ctx, wire.AnswerTimeout)
	defer cancel()
	for s.Unanswered == nil {
		proposal, refusal := p.Propose(&s.View, request)
		if refusal != nil {
			return Rehearsal{Refusal: refusal, Answered: true}, nil
		}
		question := s.inquire(p, &proposal)
		if question == nil {
			return Rehearsal{Refusal: proposal.refusal(s.Check), Wait: proposal.delay(s.Check), Answered: true, Pod: s.Pod(request.Target)}, nil
		}
		if err := question.apply(asking, sh, s); err != nil && (s.Unanswered == nil || ctx.Err() != nil) {
			return Rehearsal{}, err
		}
	}
	return Rehearsal{Wait: s.Unanswered}, nil
}
