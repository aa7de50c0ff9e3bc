package events_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
)

func TestSwapRequestsAreReadStrictly(t *testing.T) {
	read := func(verb events.Verb, data string) (events.Request, error) {
		return events.ReadRequest(&nats.Msg{Subject: events.RequestSubject("demo", verb), Data: []byte(
			`{"specversion":"1.0","id":"a","source":"t","type":"` + verb.Type() + `","subject":"db-2","data":` + data + `}`)})
	}
	request, err := read(events.VerbSwap, `{"in":"new-0","hold":true,"deadlineSeconds":60}`)
	require.NoError(t, err)
	require.Equal(t, events.RequestData{In: "new-0", Hold: true, DeadlineSeconds: 60}, request.Data)
	request, err = read(events.VerbReplace, `{"all":true}`)
	require.NoError(t, err)
	made := events.ReplaceAll("demo", "db-2")
	made.ID, made.Source = request.ID, request.Source
	require.True(t, made.Same(request))

	for _, c := range []struct {
		verb       events.Verb
		data, flaw string
	}{
		{events.VerbSwap, `{}`, `"in" is missing`},
		{events.VerbSwap, `{"in":"db-2"}`, "cannot take its own place"},
		{events.VerbSwap, `{"in":"pod/new-0"}`, "name alone"},
		{events.VerbSwap, `{"in":"new-0","hold":"true"}`, "true or false"},
		{events.VerbSwap, `{"in":"new-0","deadlineSeconds":-1}`, "from 1 up"},
		{events.VerbReplace, `{"hold":true}`, `unknown field "hold"`},
		{events.VerbReplace, `{"size":"10m"}`, "as in 500Mi or 20Gi"},
		{events.VerbReplace, `{"size":20}`, "text, in quotes"},
		{events.VerbComplete, `{"force":true}`, `unknown field "force"`},
	} {
		_, err := read(c.verb, c.data)
		require.ErrorContains(t, err, c.flaw, c.data)
	}
}
