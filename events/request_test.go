package events_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/handover-dev/handover/events"
)

const head = `{"specversion":"1.0","id":"shrink-1","source":"ci","type":"dev.handover.request.scale.v1","subject":"store"`

func onScale(body string) *nats.Msg {
	return &nats.Msg{Subject: "handover.request.demo.scale", Data: []byte(body)}
}

func TestARequestIsReadInEveryFormThatSendersUse(t *testing.T) {
	want := events.Scale("demo", "store", 3)
	want.ID, want.Source = "shrink-1", "ci"

	binary := onScale(`{"replicas":3}`)
	binary.Header = nats.Header{
		"ce-specversion": {"1.0"}, "Ce-Id": {"shrink-1"}, "CE-SOURCE": {`"ci"`},
		"ce-type": {"dev.handover.request.scale.v1"}, "ce-subject": {"st%6Fre"}, "Content-Type": {"application/json"},
	}
	for name, msg := range map[string]*nats.Msg{
		"with no Content-Type":       onScale(head + `,"data":{"replicas":3}}`),
		"saved on Windows":           onScale("\ufeff" + head + ",\r\n" + `"data": {"replicas": 3}}` + "\r\n"),
		"with an extension":          onScale(head + `,"team":"storage","data":{"replicas":3,"dryRun":false}}`),
		"with base64 data":           onScale(head + `,"datacontenttype":"application/json","data_base64":"eyJyZXBsaWNhcyI6M30="}`),
		"with headers (binary mode)": binary,
	} {
		got, err := events.ReadRequest(msg)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestAFlawedRequestIsRefusedByName(t *testing.T) {
	for body, want := range map[string]string{
		head + `,"data":{"replicas":3,"dry_run":true}}`:               `unknown field "dry_run" in the data, which takes "replicas" and "dryRun"`,
		head + `,"data":{"replicas":3,"dryrun":true}}`:                `unknown field "dryrun"`,
		head + `,"dryRun":true,"data":{"replicas":3}}`:                `"dryRun" stands beside the data`,
		head + `,"replicas":5,"data":{"replicas":3}}`:                 `"replicas" stands beside the data`,
		head + `,"dry_run":true,"data":{"replicas":3}}`:               `dry_run`,
		head + `,"data":{"replicas":3,"dryRun":"true"}}`:              `"dryRun" is "true": it must be true or false`,
		head + `,"data":{"replicas":3,"dryRun":null}}`:                `"dryRun" is null`,
		head + `,"data":{"replicas":3,"dryRun":true,"dryRun":false}}`: `"dryRun" is given twice`,
		head + `,"data":{"replica":3}}`:                               `unknown field "replica"`,
		head + `,"data":{}}`:                                          `"replicas" is missing`,
		head + `}`:                                                    `"replicas" is missing`,
		head + `,"data":{"replicas":null}}`:                           `"replicas" is null`,
		head + `,"data":{"replicas":"3"}}`:                            `"replicas" is "3": it must be a whole number, without quotes`,
		head + `,"data":{"replicas":2.5}}`:                            `"replicas" is 2.5`,
		head + `,"data":{"replicas":-1}}`:                             `use a number from 0 to 1000`,
		head + `,"data":[3]}`:                                         `it must be a JSON object`,
		`{"id":"shrink-1","data":{"replicas":3}}`:                     `a request needs "specversion":"1.0"`,

		`{"specversion":"1.0","id":"shrink-1","source":"ci","type":"dev.handover.request.cancel.v1","subject":"x"}`:                        `use "dev.handover.request.scale.v1"`,
		`{"specversion":"1.0","id":"shrink-1","source":"ci","type":"dev.handover.request.scale.v1","data":{"replicas":3}}`:                 `"subject" is missing`,
		`{"specversion":"1.0","id":"shrink-1","source":"ci","type":"dev.handover.request.scale.v1","subject":"a/b","data":{"replicas":3}}`: `give its name alone`,
	} {
		got, err := events.ReadRequest(onScale(body))
		require.ErrorContains(t, err, want, body)
		require.Equal(t, "shrink-1", got.ID, "without its id, the sender of %s cannot be answered", body)
	}

	_, err := events.ReadRequest(onScale(`{"replicas": 3`))
	require.ErrorContains(t, err, "not JSON")
	_, err = events.ReadRequest(&nats.Msg{Subject: "handover.request.demo.shrink", Data: []byte(head + `}`)})
	require.ErrorContains(t, err, `unknown verb "shrink": use one of ["cancel" "complete"`)
}

func TestARequestSurvivesTheWire(t *testing.T) {
	generator := rapid.Custom(func(t *rapid.T) events.Request {
		namespace := rapid.StringMatching(`[a-z0-9]{1,63}`).Draw(t, "namespace")
		target := rapid.StringMatching(`[a-z]([a-z0-9.-]{0,40}[a-z0-9])?`).Draw(t, "target")
		r := rapid.SampledFrom([]events.Request{
			events.Scale(namespace, target, rapid.Int32Range(0, events.MaxReplicas).Draw(t, "replicas")),
			events.Evacuate(namespace, target), events.Restore(namespace, target), events.Cancel(namespace, "An_Id"),
		}).Draw(t, "verb")
		r.ID, r.Source = rapid.StringMatching(`[A-Za-z0-9_-]{1,64}`).Draw(t, "id"), "test"
		r.Data.DryRun = rapid.Bool().Draw(t, "dry run")
		return r
	})
	for seed := range 200 {
		sent := generator.Example(seed)
		msg, err := sent.Message(t.Context())
		require.NoError(t, err)
		got, err := events.ReadRequest(msg)
		require.NoError(t, err)
		require.Equal(t, sent, got)
	}
}

func FuzzReadRequest(f *testing.F) {
	f.Add(head + `,"data":{"replicas":3,"dryRun":true}}`)
	// These two make the CloudEvents library panic.
	f.Add(`{"specversion":"1.0","data_base64":1}`)
	f.Add(`{"datacontentencoding":"","specversion":"0.3"}`)
	f.Fuzz(func(t *testing.T, body string) {
		if request, err := events.ReadRequest(onScale(body)); err == nil {
			require.NoError(t, request.Validate())
			require.NotNil(t, request.Data.Replicas)
		}
	})
}
