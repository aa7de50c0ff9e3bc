package dead

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/events"
)

// ErrNoRequest means that a letter holds one of the services' own messages. Each of those states
// how things stood, and would take its reader back in time.
var ErrNoRequest = errors.New("it is no request, but one of the services' own messages, which a later one replaces")

// ID is the id under which the letter's request is sent again. It is the same each time, so that it runs only once.
func (l Letter) ID() string {
	// The time keeps ids apart when a lost stream counts from 1 again.
	return fmt.Sprintf("resent-%d-%s", l.Number, strconv.FormatInt(l.Time.UnixMilli(), 36))
}

// Request reads the letter's request as strictly as the planner does, with id in place of its own.
func (l Letter) Request(id string) (events.Request, error) {
	// Only the planner reads requests. Another service that claims to have one is not believed.
	if l.Service != "planner" || !strings.HasPrefix(l.Subject, "handover.request.") {
		return events.Request{}, ErrNoRequest
	}
	request, err := events.ReadRequest(l.withID(id))
	if err == nil && request.ID != id {
		err = errors.New("its JSON gives a name twice, or is not UTF-8")
	}
	return request, err
}

// withID mends nothing else: a body that is no JSON object is left for the reader to refuse.
func (l Letter) withID(id string) *nats.Msg {
	msg := &nats.Msg{Subject: l.Subject, Header: nats.Header{"ce-id": {id}}, Data: l.Body}
	binary, structured := false, false
	for key, values := range l.Header {
		binary = binary || strings.EqualFold(key, "ce-specversion")
		structured = structured || strings.EqualFold(key, "content-type") && len(values) > 0 && strings.HasPrefix(values[0], "application/cloudevents")
		if !strings.EqualFold(key, "ce-id") {
			msg.Header[key] = values
		}
	}
	if binary && !structured {
		return msg
	}
	// This decoder refuses a repeated name, where encoding/json would pick one of the two.
	var attributes map[string]jsontext.Value
	if json.Unmarshal(bytes.TrimPrefix(l.Body, []byte("\ufeff")), &attributes) == nil && attributes != nil {
		attributes["id"] = jsontext.Value(strconv.Quote(id))
		msg.Data, _ = json.Marshal(attributes) // What was just decoded encodes.
	}
	return msg
}
