package events_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
)

func TestRequestsToRetire(t *testing.T) {
	with := func(r events.Request, edit func(*events.Request)) events.Request {
		edit(&r)
		return r
	}
	for want, request := range map[string]events.Request{
		`"subject" is missing`:      events.Retire(),
		`"" cannot name a node`:     events.Retire("node-1", ""),
		`"node/a" cannot name`:      events.Retire("node/a"),
		"retire up to 200":          events.Retire(strings.Fields(strings.Repeat("n ", 201))...),
		`"selector" is missing`:     events.RetireSelected(" "),
		"keep one":                  with(events.Retire("node-1"), func(r *events.Request) { r.Data.Selector = "a=b" }),
		"how long they get":         with(events.Retire("node-1"), func(r *events.Request) { r.Data.Force = true }),
		"handover.request._.retire": with(events.Retire("node-1"), func(r *events.Request) { r.Namespace = "demo" }),
	} {
		request.ID = "id"
		require.ErrorContains(t, request.Validate(), want)
	}

	sent := events.Retire("a.example.com", "b")
	sent.ID, sent.Source, sent.Data.DeadlineSeconds, sent.Data.Force = "id", "test", 60, true
	msg, err := sent.Message(t.Context())
	require.NoError(t, err)
	read, err := events.ReadRequest(msg)
	require.NoError(t, err)
	require.Equal(t, sent, read)
	require.Equal(t, []string{"a.example.com", "b"}, read.Nodes())
}
