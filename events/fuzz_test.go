package events_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/fuzztest"
)

// asMessage reads a subject, a space and a body.
func asMessage(input string) *nats.Msg {
	subject, body, _ := strings.Cut(input, " ")
	return &nats.Msg{Subject: subject, Data: []byte(body)}
}

func sampleRequest(namespace string, verb events.Verb, data string) string {
	return events.RequestSubject(namespace, verb) + ` {"specversion":"1.0","id":"a-1","source":"ci","type":"` + verb.Type() + `","subject":"db.eu-1","data":` + data + "}"
}

func FuzzARequestMeansAllThatItSays(f *testing.F) {
	fuzztest.Run(f, []string{
		sampleRequest("demo", events.VerbScale, `{"replicas":3,"dryRun":true}`),
		sampleRequest("demo", events.VerbSwap, `{"in":"db-new-0","hold":true,"deadlineSeconds":60}`),
		sampleRequest("demo", events.VerbReplace, `{"all":true,"storageClass":"fast","size":"20Gi"}`),
		sampleRequest("demo", events.VerbEvacuate, `{"dryRun":true}`),
		sampleRequest("_", events.VerbConvert, `{"role":"edge"}`),
	}, func(t *testing.T, input string) {
		msg := asMessage(input)
		request, err := events.ReadRequest(msg)
		if err != nil {
			require.Less(t, len(err.Error()), 1000+len(msg.Subject), "a refusal quotes only a little")
			return
		}
		require.True(t, strings.HasSuffix(msg.Subject, "."+request.Namespace+"."+string(request.Verb)), "permissions guard the subject")

		again, err := request.Message(t.Context())
		require.NoError(t, err)
		reread, err := events.ReadRequest(again)
		require.NoError(t, err)
		require.True(t, request.Same(reread), "%+v became %+v", request, reread)

		// A second reader, which knows no fields, finds no value that the first has lost.
		var said, understood struct{ Data map[string]any }
		if json.Unmarshal(msg.Data, &said) != nil {
			return
		}
		require.NoError(t, json.Unmarshal(again.Data, &understood))
		for name, value := range said.Data {
			if value != false && value != "" && value != 0.0 {
				require.Equal(t, value, understood.Data[name], name)
			}
		}
	})
}

func FuzzAnAllocationRequestSurvivesTheWire(f *testing.F) {
	const start = `handover.allocate.demo {"specversion":"1.0","id":"m-1","source":"lobby","type":"` + events.AllocateType + `"`
	fuzztest.Run(f, []string{
		start + `,"subject":"arena","data":{"leaseSeconds":30,"metadata":{"labels":{"example.com/mode":"duel"}}}}`,
		start + `,"team":"a","data":{"selectors":[{"state":"Allocated","counters":{"players":{"minAvailable":2}}}],"lists":{"ids":{"add":["7"]}}}}`,
	}, func(t *testing.T, input string) {
		request, err := events.ReadAllocationRequest(asMessage(input))
		if err != nil {
			return
		}
		require.True(t, request.Fleet != "" || len(request.Selectors) > 0, "it would match every server")
		again, err := request.Message(t.Context())
		require.NoError(t, err)
		reread, err := events.ReadAllocationRequest(again)
		require.NoError(t, err)
		third, err := reread.Message(t.Context())
		require.NoError(t, err)
		require.Equal(t, again.Subject, third.Subject)
		require.JSONEq(t, string(again.Data), string(third.Data))
	})
}

func FuzzProgressSurvivesTheWire(f *testing.F) {
	var samples []string
	for _, p := range []events.Progress{
		{Kind: events.Accepted, Request: new(events.Scale("demo", "store", 3))},
		{Kind: events.Stepped, Step: &events.Step{Name: events.StepChildStarted, Child: "a-2"}},
		{Kind: events.Waiting, Blocker: &events.Blocker{Reason: "Busy", Rule: events.OneAtATime}},
	} {
		p.Format, p.Namespace, p.Operation, p.Number, p.Time = events.RecordFormat, "demo", "a-1", 1, time.Unix(1e9, 0).UTC()
		msg, err := p.Encode()
		require.NoError(f, err)
		samples = append(samples, string(msg.Data))
	}
	fuzztest.Run(f, samples, func(t *testing.T, body string) {
		p, err := events.ReadProgress(&nats.Msg{Subject: events.ProgressSubject("mine", "b-2"), Data: []byte(body)})
		if err != nil {
			return
		}
		require.Equal(t, "mine/b-2", p.Namespace+"/"+p.Operation, "an event cannot speak for another record")
		require.LessOrEqual(t, p.Format, events.RecordFormat)
		new(events.Operation).Apply(p)

		// An unknown attribute sends it the long way, through the CloudEvents library.
		extended := strings.Replace(body, "{", `{"extension":1,`, 1)
		if slowly, err := events.ReadProgress(&nats.Msg{Subject: events.ProgressSubject("mine", "b-2"), Data: []byte(extended)}); err == nil {
			require.Equal(t, slowly, p)
		}

		again, err := p.Encode()
		require.NoError(t, err)
		reread, err := events.ReadProgress(again)
		require.NoError(t, err)
		want, _ := json.Marshal(p)
		got, _ := json.Marshal(reread)
		require.JSONEq(t, string(want), string(got))
	})
}

func FuzzAValidNameIsOneSubjectToken(f *testing.F) {
	fuzztest.Run(f, []string{"demo", "team-a", "_", "Shrink_1", "a.b"}, func(t *testing.T, name string) {
		if events.CheckID(name) == nil || events.CheckNamespace(name) == nil {
			require.NotEmpty(t, name)
			require.LessOrEqual(t, len(name), events.MaxIDLength)
			require.False(t, strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(".*>", r) }))
		}
	})
}

func TestARequestThatPowerShellSavedIsRead(t *testing.T) {
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(head + `,"data":{"replicas":3}}` + "\r\n")
	require.NoError(t, err)
	request, err := events.ReadRequest(onScale(saved))
	require.NoError(t, err)
	require.Equal(t, "scale store to 3", request.String())
}
