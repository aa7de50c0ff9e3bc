package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/envelope"
)

// The CloudEvents types of a request for a game server, and of its answer.
const (
	AllocateType   = "dev.handover.request.allocate.v1"
	AllocationType = "dev.handover.answer.allocate.v1"
)

const maxAllocationRequest = 64 << 10

// Message returns r as it travels on NATS, in the trace of ctx.
func (r AllocationRequest) Message(ctx context.Context) (*nats.Msg, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	return envelope.SealQuickly(AllocateSubject(r.Namespace), envelope.Envelope{
		ID: r.ID, Source: cmp.Or(r.Source, "handover/client"), Type: AllocateType, Subject: r.Fleet,
		TraceParent: cmp.Or(envelope.TraceParent(ctx), r.TraceParent),
	}, r)
}

// ReadAllocationRequest reads a request strictly, so that a misspelt selector never matches
// every server. The namespace is the NATS subject's. On error the result holds as much as could be read.
func ReadAllocationRequest(msg *nats.Msg) (AllocationRequest, error) {
	namespace, _ := splitSubject(msg.Subject)
	if len(msg.Data) > maxAllocationRequest {
		return AllocationRequest{Namespace: namespace}, fmt.Errorf("the request has %d bytes: keep it under %d", len(msg.Data), maxAllocationRequest)
	}
	if r, e, ok := envelope.OpenQuickly[AllocationRequest](msg, AllocateType); ok {
		r.ID, r.Namespace, r.Fleet, r.Source, r.TraceParent = e.ID, namespace, e.Subject, e.Source, e.TraceParent
		return r, r.Validate()
	}
	e, err := envelope.Open(msg)
	r := AllocationRequest{ID: e.ID, Namespace: namespace, Fleet: e.Subject, Source: e.Source, TraceParent: e.TraceParent}
	switch {
	case err != nil:
		return r, fmt.Errorf(`%w; a request needs "specversion":"1.0", "id", "source", "type", and a Fleet as its "subject" or selectors in its "data"`, err)
	case e.Type != AllocateType:
		return r, fmt.Errorf("type %.80q does not belong on %s: use %q", e.Type, msg.Subject, AllocateType)
	}
	for _, name := range e.Extensions {
		// Unknown attributes are legal CloudEvents, but ignoring these would allocate what was not asked for.
		switch name {
		case "dryrun", "fleet", "selectors", "scheduling", "priorities", "metadata", "counters", "lists", "timeoutmillis", "leaseseconds":
			return r, fmt.Errorf(`%q is no attribute of this request: the Fleet is its "subject", and all else goes in "data"`, name)
		}
	}
	if len(e.Data) > 0 && string(e.Data) != "null" {
		if err := json.Unmarshal(e.Data, &r, envelope.Strict); err != nil {
			return r, explainData(err)
		}
	}
	return r, r.Validate()
}

// explainData words a decoding error without Go's type names.
func explainData(err error) error {
	var flaw *json.SemanticError
	switch {
	case !errors.As(err, &flaw):
		return fmt.Errorf(`reading "data": %w`, err)
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.80q at data%.200s: check its spelling against docs/events.md", flaw.JSONPointer.LastToken(), flaw.JSONPointer.Parent())
	}
	return fmt.Errorf("data%.200s has the wrong type: check it against docs/events.md", flaw.JSONPointer)
}

// Reply returns the answer as it travels to the given reply subject.
func (a Allocation) Reply(subject string) (*nats.Msg, error) {
	return envelope.SealQuickly(subject, envelope.Envelope{
		ID: cmp.Or(a.ID, "unknown"), Source: "handover/allocator", Type: AllocationType, Subject: a.Name,
	}, a)
}

// ReadAllocation reads an answer, ignoring fields that it does not know.
func ReadAllocation(msg *nats.Msg) (Allocation, error) {
	if a, _, ok := envelope.OpenQuickly[Allocation](msg, AllocationType); ok {
		return a, nil
	}
	a, _, err := envelope.OpenAs[Allocation](msg, AllocationType)
	return a, err
}
