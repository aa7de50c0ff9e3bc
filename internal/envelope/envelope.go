// Package envelope carries CloudEvents 1.0 in NATS messages.
//
// It writes structured JSON. It reads that, with or without a Content-Type,
// and also binary mode, where the attributes are ce- headers.
package envelope

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
)

const (
	contentType = "application/cloudevents+json"
	traceParent = "traceparent"
)

// Envelope holds the CloudEvents attributes that Handover uses, and the data.
type Envelope struct {
	ID          string
	Source      string
	Type        string
	Subject     string
	Time        time.Time
	TraceParent string
	Data        json.RawMessage
	// Extensions names the extension attributes of an event that was read.
	Extensions []string
}

// Seal returns the message that carries e, with data as its JSON payload.
func Seal[T any](natsSubject string, e Envelope, data T) (*nats.Msg, error) {
	ce := event.New()
	ce.SetID(e.ID)
	ce.SetSource(e.Source)
	ce.SetType(e.Type)
	ce.SetSubject(e.Subject)
	ce.SetTime(e.Time)
	if e.TraceParent != "" {
		ce.SetExtension(traceParent, e.TraceParent)
	}
	if err := errors.Join(ce.SetData(event.ApplicationJSON, data), ce.Validate()); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", e.Type, err)
	}
	body, err := ce.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", e.Type, err)
	}
	return &nats.Msg{Subject: natsSubject, Header: nats.Header{"Content-Type": {contentType}}, Data: body}, nil
}

// Open reads the event in msg. If it is JSON but no valid CloudEvent, the error
// comes with the id that it claims, so that its sender can be answered.
func Open(msg *nats.Msg) (Envelope, error) {
	body, err := asUTF8(msg.Data)
	if err == nil {
		body, err = structured(msg.Header, body)
	}
	if err != nil {
		return Envelope{}, err
	}
	if id, err := checkOutline(body); err != nil {
		return Envelope{ID: id}, err
	}
	ce, err := parse(body)
	if err != nil {
		return salvage(body, err)
	}
	e := Envelope{ID: ce.ID(), Source: ce.Source(), Type: ce.Type(), Subject: ce.Subject(), Time: ce.Time(), Data: ce.Data()}
	for name := range ce.Extensions() {
		e.Extensions = append(e.Extensions, name)
	}
	e.TraceParent, _ = ce.Extensions()[traceParent].(string)
	return e, nil
}

func parse(body []byte) (ce event.Event, err error) {
	// The library panics on some malformed events, and one of them at the head of a queue would stop every replica.
	defer func() {
		if recover() != nil {
			err = errors.New("an attribute has the wrong type")
		}
	}()
	if err := json.Unmarshal(body, &ce); err != nil {
		return ce, err
	}
	return ce, ce.Validate()
}

func salvage(body []byte, cause error) (Envelope, error) {
	var claimed struct {
		ID string `json:"id"`
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal(body, &claimed); errors.As(err, &syntax) {
		return Envelope{}, fmt.Errorf("not JSON: %w at byte %d", err, syntax.Offset)
	}
	// The library does not say which name it objects to.
	var attributes map[string]json.RawMessage
	_ = json.Unmarshal(body, &attributes) // What is no object has no names.
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if name != "data_base64" && !event.IsExtensionNameValid(name) {
			cause = fmt.Errorf("%.80q is no attribute, and may belong in the data", name)
		}
	}
	return Envelope{ID: claimed.ID}, fmt.Errorf("not a CloudEvent: %s", strings.Join(strings.Fields(cause.Error()), " "))
}

// structured rewrites a binary-mode message as structured JSON, and returns any other body as it is.
func structured(header nats.Header, body []byte) ([]byte, error) {
	attributes := map[string]json.RawMessage{}
	for key, values := range header {
		key = strings.ToLower(key)
		if key == "content-type" && len(values) > 0 && strings.HasPrefix(values[0], "application/cloudevents") {
			return body, nil
		}
		name, isAttribute := strings.CutPrefix(key, "ce-")
		if !isAttribute || len(values) == 0 {
			continue
		}
		value, err := url.PathUnescape(strings.Trim(values[0], `"`))
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", key, err)
		}
		attributes[name], _ = json.Marshal(value) // a string always encodes
	}
	if attributes["specversion"] == nil {
		return body, nil
	}
	if len(bytes.TrimSpace(body)) > 0 {
		attributes["data"] = body
	}
	rewritten, err := json.Marshal(attributes)
	if err != nil {
		return nil, fmt.Errorf("the body beside the ce- headers is not JSON: %w", err)
	}
	return rewritten, nil
}

// OpenAs reads an event that must be of the given type. Unknown fields in its data are ignored.
func OpenAs[T any](msg *nats.Msg, eventType string) (T, Envelope, error) {
	var data T
	e, err := Open(msg)
	if err != nil {
		return data, e, err
	}
	if e.Type != eventType {
		return data, e, fmt.Errorf("type %q does not belong on %s; expected %q", e.Type, msg.Subject, eventType)
	}
	if err := json.Unmarshal(e.Data, &data); err != nil {
		return data, e, fmt.Errorf("data of %s: %w", e.Type, err)
	}
	return data, e, nil
}

// TraceParent returns the W3C trace context of ctx, or "" if it has none.
func TraceParent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceParent]
}

// InTrace returns a context that continues the given trace. An invalid one is ignored.
func InTrace(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParent: parent})
}
