package envelope_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/internal/fuzztest"
)

const head = `{"specversion":"1.0","id":"a-1","source":"ci","type":"t","subject":"store"`

func FuzzTheQuickWayAgreesWithTheLibrary(f *testing.F) {
	fuzztest.Run(f, []string{
		head + `,"data":{"replicas":3}}`,
		head + `,"time":"2026-01-02T03:04:05Z","datacontenttype":"application/json","traceparent":"00-1-2-01","data":{"a":1,"b":2}}`,
		head + `,"data_base64":"e30="}`,
	}, func(t *testing.T, body string) {
		msg := &nats.Msg{Data: []byte(body)}
		slowData, slow, err := envelope.OpenAs[map[string]int](msg, "t")
		data, quick, ok := envelope.OpenQuickly[map[string]int](msg, "t")
		if !ok || err != nil {
			return // The quick way takes an event with no data, and any text as a source.
		}
		require.Equal(t, slowData, data)
		require.True(t, slow.Time.Equal(quick.Time))
		require.Equal(t, []string{slow.ID, slow.Subject, slow.TraceParent}, []string{quick.ID, quick.Subject, quick.TraceParent})
	})
}

func FuzzBinaryModeIsStructuredMode(f *testing.F) {
	fuzztest.Run(f, []string{`{"replicas":3,"in":"store-1","all":[true,null]}`, `1,"id":"other"`}, func(t *testing.T, data string) {
		e, err := envelope.Open(&nats.Msg{Data: []byte(data), Header: nats.Header{
			"ce-specversion": {"1.0"}, "ce-id": {"a-1"}, "ce-source": {"ci"}, "ce-type": {"t"}, "ce-subject": {"store"},
		}})
		if err != nil {
			return
		}
		require.Equal(t, []string{"a-1", "ci", "t", "store"}, []string{e.ID, e.Source, e.Type, e.Subject}, "the body cannot set an attribute")
		if json.Valid([]byte(data)) {
			structured, err := envelope.Open(&nats.Msg{Data: []byte(head + `,"data":` + data + "}")})
			require.NoError(t, err)
			require.Equal(t, canonical(structured.Data), canonical(e.Data))
		}
	})
}

func canonical(data json.RawMessage) string {
	compact, _ := json.Marshal(data) // Both were read as JSON.
	return string(compact)
}

func TestWhatCouldBeReadInTwoWaysIsRefused(t *testing.T) {
	nested := func(depth int) string {
		return head + `,"data":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for body, want := range map[string]string{
		head + `,"subject":"other"}`:                   `"subject" is given twice`,
		head + `,"Subject":"other"}`:                   `"subject" is given twice`,
		head + `,"data":{"dryRun":true},"data":{}}`:    `"data" is given twice`,
		head + `,"data":{},"data_base64":"e30="}`:      `"data" is given twice`,
		head + "}\r\n" + head + "}":                    "several events",
		nested(65):                                     "nested more than 64 deep",
		head + `,"data":` + strings.Repeat("[", 60000): "nested more than 64 deep",
	} {
		e, err := envelope.Open(&nats.Msg{Data: []byte(body)})
		require.ErrorContains(t, err, want, "%.200s", body)
		require.Equal(t, "a-1", e.ID, "without its id, the sender cannot be answered")
	}
	_, err := envelope.Open(&nats.Msg{Data: []byte(nested(64))})
	require.NoError(t, err)
}
