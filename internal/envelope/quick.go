package envelope

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
)

// The CloudEvents library goes over an event's data three times each way, which was most of the cost
// of allocating a game server. The functions here go over it once, and leave all that is unusual to the library.

const specVersion, jsonData = "1.0", "application/json"

type plainEvent[T any] struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitzero"`
	Time            time.Time `json:"time,omitzero"`
	DataContentType string    `json:"datacontenttype,omitzero"`
	TraceParent     string    `json:"traceparent,omitzero"`
	Data            T         `json:"data"`
}

var (
	// An error's text may quote a caller's bytes, or cut a character in two.
	anyBytes = jsontext.AllowInvalidUTF8(true)
	// Strict has a misspelt, miscased or repeated field refused.
	Strict = json.RejectUnknownMembers(true)
)

// SealQuickly is [Seal] for an envelope that is known to be valid.
func SealQuickly[T any](natsSubject string, e Envelope, data T) (*nats.Msg, error) {
	body, err := json.Marshal(&plainEvent[T]{
		SpecVersion: specVersion, ID: e.ID, Source: e.Source, Type: e.Type, Subject: e.Subject, Time: e.Time.UTC(), TraceParent: e.TraceParent, Data: data,
	}, anyBytes)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", e.Type, err)
	}
	return &nats.Msg{Subject: natsSubject, Header: nats.Header{"Content-Type": {contentType}}, Data: body}, nil
}

// OpenQuickly reads a structured event of the given type that has no unknown attribute
// or field. If it is anything else, ok is false: [Open] or [OpenAs] can read it, or say why not.
func OpenQuickly[T any](msg *nats.Msg, eventType string) (data T, e Envelope, ok bool) {
	if plain, e, ok := OpenPlain[T](msg); ok && e.Type == eventType {
		return plain, e, true
	}
	return data, e, false
}

// OpenPlain is [OpenQuickly] for an event of any type.
func OpenPlain[T any](msg *nats.Msg) (data T, e Envelope, ok bool) {
	var event plainEvent[T]
	if json.Unmarshal(msg.Data, &event, Strict) != nil || event.SpecVersion != specVersion ||
		event.ID == "" || event.Source == "" || event.DataContentType != "" && event.DataContentType != jsonData {
		return data, e, false
	}
	return event.Data, Envelope{
		ID: event.ID, Source: event.Source, Type: event.Type, Subject: event.Subject, Time: event.Time, TraceParent: event.TraceParent,
	}, true
}
