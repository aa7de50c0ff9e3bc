// Package intake gives every request an answer: a record of its own, the record
// that it repeats, or, if there is no id to answer under, a dead letter.
package intake

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

const maxQuoted = 253

// Inbox returns the inbox of requests.
func Inbox(records *record.Store) bus.Inbox {
	return bus.Inbox{
		Filter: "handover.request.>", Pace: pace,
		Handle:   func(ctx context.Context, msg *nats.Msg) error { return admit(ctx, records, msg) },
		Together: func(ctx context.Context, msgs []*nats.Msg) error { return admitTogether(ctx, records, msgs) },
	}
}

// readRequest returns as much as could be read. The flaw is [bus.Unusable] if there is no id to answer under.
func readRequest(msg *nats.Msg) (request events.Request, flaw error) {
	request, flaw = events.ReadRequest(msg)
	if unanswerable := errors.Join(events.CheckID(request.ID), events.CheckNamespace(request.Namespace)); unanswerable != nil {
		if flaw == nil || request.ID != "" {
			flaw = unanswerable
		}
		return request, bus.Unusable{Cause: flaw}
	}
	request.Source = kube.Shorten(request.Source, maxQuoted)
	return request, flaw
}

func traceParentOf(msg *nats.Msg) string {
	_, e, plain := envelope.OpenPlain[events.RequestData](msg)
	if !plain {
		e, _ = envelope.Open(msg) // What cannot be read has none.
	}
	return e.TraceParent
}

func admit(ctx context.Context, records *record.Store, msg *nats.Msg) error {
	request, flaw := readRequest(msg)
	if errors.As(flaw, &bus.Unusable{}) {
		return flaw
	}
	ctx = envelope.InTrace(ctx, traceParentOf(msg))

	rejection := record.Blocked(events.Rejected, events.Blocker{
		Reason: "InvalidRequest", Message: fmt.Sprint(flaw), Remedy: "send the corrected request under a new id",
	})
	var err error
	if flaw == nil {
		err = accept(ctx, records, request)
	} else {
		err = records.Append(ctx, blankRecord(request), rejection)
	}
	if !errors.Is(err, bus.ErrConflict) {
		return err
	}

	existing, loadErr := records.Load(ctx, bus.Key{Namespace: request.Namespace, Name: request.ID})
	switch {
	case errors.Is(loadErr, record.ErrUnreadable):
		return bus.Unusable{Cause: fmt.Errorf("%w; send the request under a new id", loadErr)}
	case loadErr != nil:
		return loadErr
	case !existing.Exists():
		return err // The write that we ran into has failed.
	case flaw == nil && existing.Request != nil && existing.Request.Same(request),
		flaw != nil && existing.Request == nil && existing.Blocker != nil && *existing.Blocker == *rejection.Blocker:
		return nil
	}
	return bus.Unusable{Cause: errors.Join(flaw, fmt.Errorf("%s: %w (%s): send this one under a new id",
		request.ID, events.ErrIDTaken, existing.Events[0].Message))}
}

// accept begins the record of a sound request, which is also its end if there is no room for another operation.
func accept(ctx context.Context, records *record.Store, request events.Request) error {
	refusal := refusalOf(request, records, records.Targets(request.Namespace))
	if refusal == nil {
		return records.Accept(ctx, request, "", "")
	}
	rejection := record.Blocked(events.Rejected, *refusal)
	rejection.Request = &request // By this its sender, and a redelivery, know the record for their own.
	return records.Append(ctx, blankRecord(request), rejection)
}

func blankRecord(request events.Request) *record.Record {
	return &record.Record{Operation: events.Operation{
		Namespace: request.Namespace, ID: request.ID,
		Verb: events.Verb(kube.Shorten(string(request.Verb), maxQuoted)), Target: kube.Shorten(request.Target, maxQuoted),
	}}
}
