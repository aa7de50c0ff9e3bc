package retire

import (
	"context"
	"errors"
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// displacement is a wish for a member's pod to leave its node by a replacement.
type displacement struct {
	pod wire.PodRef
	// parent is the retirement that has the wish, or "" for an eviction.
	parent string
	dryRun bool
}

// displaced is the replacement that is under way or, if there is none, what stands against one.
type displaced struct {
	op *record.Record
	datacluster.Rehearsal
}

// displace starts a member's replacement, or finds the one that is under way. The id follows from the pod's
// UID, as an annotation's does, so however many ask at once, the record's compare-and-set lets one through.
func (sh *Shell) displace(ctx context.Context, d displacement) (displaced, error) {
	request := events.Replace(d.pod.Namespace, d.pod.Name)
	next, last, err := sh.nextAttempt(ctx, request.Namespace, wishFor(d.pod))
	running := last
	if err == nil && !running.Unfinished() {
		running, err = sh.requested(ctx, request)
	}
	switch {
	case err != nil || running.Unfinished():
		return displaced{op: running}, err
	case last.State == events.Failed:
		// Whatever made it fail may have done damage, so only a person tries again.
		return refused(events.Blocker{
			Reason: "ReplacementFailed", Message: fmt.Sprintf("its replacement %s has failed: %s", last.ID, last.Blocker.Message),
			Remedy: fmt.Sprintf("see to that, and then run: handover replace %s -n %s", request.Target, request.Namespace),
		}), nil
	}

	request.ID, request.Source = next, record.SourceEviction
	note := "as its node is being drained"
	if d.parent != "" {
		request.Source, note = record.SourceRetirement, "as a part of "+d.parent
	}
	rehearsal, err := sh.clusters.Rehearse(ctx, request, d.pod.UID)
	switch {
	case err != nil || !rehearsal.Answered || rehearsal.Refusal != nil:
		return displaced{Rehearsal: rehearsal}, err
	case toleratesCordon(rehearsal.Pod):
		return refused(mayComeBack), nil
	case d.dryRun:
		return displaced{Rehearsal: rehearsal}, nil
	}
	if err := sh.records.Accept(ctx, request, d.parent, note); err != nil && !errors.Is(err, bus.ErrConflict) {
		return displaced{}, err
	}
	op, err := sh.records.Load(ctx, bus.Key{Namespace: request.Namespace, Name: request.ID})
	return displaced{op: op}, err
}

func refused(refusal events.Blocker) displaced {
	return displaced{Rehearsal: datacluster.Rehearsal{Refusal: &refusal, Answered: true}}
}

func wishFor(pod wire.PodRef) string {
	return datacluster.WishID(events.VerbReplace, pod.Name, string(pod.UID))
}

// nextAttempt returns the first id that a wish has not used, and the record of the one before it, which may not exist.
func (sh *Shell) nextAttempt(ctx context.Context, namespace, wish string) (string, *record.Record, error) {
	last := &record.Record{}
	for attempt := 1; ; attempt++ {
		op, err := sh.records.Load(ctx, bus.Key{Namespace: namespace, Name: datacluster.AttemptID(wish, attempt)})
		if err != nil || !op.Exists() {
			return datacluster.AttemptID(wish, attempt), last, err
		}
		last = op
	}
}

// requested returns an unfinished operation that a user has asked the same of, or a record that does not exist.
func (sh *Shell) requested(ctx context.Context, request events.Request) (*record.Record, error) {
	for _, row := range sh.records.Unfinished.In(request.Namespace) {
		if row.Value.Verb != request.Verb || row.Value.Target != request.Target {
			continue
		}
		if op, err := sh.records.Load(ctx, row.Key); err != nil || op.Unfinished() && !op.DryRun() {
			return op, err
		}
	}
	return &record.Record{}, nil
}

// Responder answers the eviction webhook.
func (sh *Shell) Responder() bus.Responder {
	return wire.Displace.Responder(func(ctx context.Context, q wire.DisplaceQuestion) (events.Blocker, error) {
		found, err := sh.displace(ctx, displacement{pod: q.Pod, dryRun: q.DryRun})
		switch name := q.Pod.Name; {
		case err != nil:
			return events.Blocker{}, err
		case found.op != nil:
			return wire.BeingReplaced(q.Pod.Key(), found.op.ID), nil
		case found.Refusal != nil:
			found.Refusal.Message = fmt.Sprintf("%s is to be replaced rather than evicted, and cannot be: %s", name, found.Refusal.Message)
			return *found.Refusal, nil
		case !found.Answered:
			return about(name, *found.Wait), nil
		}
		return events.Blocker{Reason: "WouldReplace", Message: q.Pod.Name + " would be replaced first, which a dry run does not start"}, nil
	})
}
