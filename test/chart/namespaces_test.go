package chart

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
)

const (
	twoNamespaces  = `{nats: {replicas: 1, userNamespaces: [ours, theirs]}}`
	createConsumer = "$JS.API.CONSUMER.CREATE." + events.ProgressStream
)

func scale(namespace string) events.Request { return events.Scale(namespace, "store", 3) }

// record adds an event to the operation shrink-1, as the planner would.
func (b *bus) record(t *testing.T, namespace string, number int, kind events.Kind) {
	t.Helper()
	msg, err := events.Progress{Namespace: namespace, Operation: "shrink-1", Number: number, Kind: kind, Time: time.Now()}.Encode()
	require.NoError(t, err)
	_, err = b.as(t, "planner").js.PublishMsg(bounded(t), msg)
	require.NoError(t, err)
}

func TestANamespacesUserRequestsAndFollowsThereAlone(t *testing.T) {
	t.Parallel()
	b := startBus(t, twoNamespaces)
	requests := b.makeStream(t, events.RequestStream, "request")
	b.makeStream(t, events.ProgressStream, "progress")
	b.record(t, "ours", 1, events.Accepted)
	b.record(t, "theirs", 1, events.Accepted)
	u, ctx := b.as(t, "namespace-ours"), bounded(t)

	_, err := u.client.Send(ctx, scale("ours"))
	require.NoError(t, err)
	live, err := u.SubscribeSync("handover.progress.ours.>")
	require.NoError(t, err)
	op, err := u.client.Follow(ctx, "ours", "shrink-1", func(p events.Progress) {
		if p.Kind == events.Accepted {
			b.record(t, "ours", 2, events.Succeeded)
		}
	})
	require.NoError(t, err)
	require.Equal(t, events.Succeeded, op.State)
	_, err = live.NextMsgWithContext(ctx)
	require.NoError(t, err)
	listed, err := u.client.List(ctx, "ours")
	require.NoError(t, err)
	require.Len(t, listed, 1)

	for _, namespace := range []string{"theirs", "ours-too", events.ClusterScope} {
		_, err = u.client.Send(ctx, scale(namespace))
		require.ErrorIs(t, err, events.ErrDenied)
		_, err = u.client.Follow(ctx, namespace, "shrink-1", nil)
		require.ErrorIs(t, err, events.ErrDenied)
	}
	_, err = u.client.List(ctx, events.Any)
	require.ErrorIs(t, err, events.ErrDenied)
	require.Equal(t, map[string]uint64{"handover.request.ours.scale": 1}, stored(t, requests))
}

func TestANamespacesUserFollowsAvailabilityThereAlone(t *testing.T) {
	t.Parallel()
	b := startBus(t, twoNamespaces)
	b.makeStream(t, events.AvailabilityStream, "availability")
	tracker, u, ctx := b.as(t, "availability-tracker"), b.as(t, "namespace-ours"), bounded(t)
	for _, namespace := range []string{"theirs", "ours"} {
		event := fmt.Sprintf(`{"specversion":"1.0","id":"1","source":"test","type":%q,"data":{"namespace":%q}}`, events.AvailabilityType, namespace)
		_, err := tracker.js.Publish(ctx, events.AvailabilitySubject(namespace), []byte(event))
		require.NoError(t, err)
	}

	first := func(a events.Availability) bool {
		require.Equal(t, "ours", a.Namespace)
		return false
	}
	require.NoError(t, u.client.FollowAvailability(ctx, "ours", first))
	require.True(t, u.maySubscribe(t, events.AvailabilitySubject("ours")))
	for _, namespace := range []string{"theirs", events.Any} {
		require.ErrorIs(t, u.client.FollowAvailability(ctx, namespace, first), events.ErrDenied)
		require.False(t, u.maySubscribe(t, events.AvailabilitySubject(namespace)))
	}
}

func TestANamespacesUserHasNoOtherWayToRead(t *testing.T) {
	t.Parallel()
	b := startBus(t, twoNamespaces)
	b.makeStream(t, events.ProgressStream, "progress")
	u := b.as(t, "namespace-ours")

	for _, subject := range []string{"handover.progress.theirs.>", "handover.progress.*.*", "handover.request.>", "$JS.EVENT.>", "_R_.>"} {
		require.False(t, u.maySubscribe(t, subject), subject)
	}
	for _, subject := range []string{
		createConsumer, createConsumer + ".name", createConsumer + ".name.handover.progress.>",
		"$JS.API.CONSUMER.DURABLE.CREATE.HANDOVER_PROGRESS.name",
		"$JS.API.STREAM.MSG.GET.HANDOVER_PROGRESS", "$JS.API.DIRECT.GET.HANDOVER_PROGRESS", "$JS.API.STREAM.INFO.HANDOVER_PROGRESS",
		// Whoever knows a consumer's name can pull from it, so nothing may tell the names.
		"$JS.API.CONSUMER.NAMES.HANDOVER_PROGRESS", "$JS.API.CONSUMER.LIST.HANDOVER_PROGRESS", "$SYS.REQ.ACCOUNT.PING.CONNZ",
		"$JS.API.CONSUMER.MSG.NEXT.HANDOVER_REQUESTS.planner",
	} {
		require.False(t, u.mayPublish(t, subject), subject)
	}

	// The subject names our namespace, and the body something else.
	for _, config := range []jetstream.ConsumerConfig{
		{},
		{FilterSubject: "handover.progress.theirs.*"},
		{FilterSubjects: []string{"handover.progress.theirs.*"}},
		{FilterSubject: "handover.progress.ours.*", FilterSubjects: []string{"handover.progress.theirs.*"}},
	} {
		require.NotNil(t, u.makeConsumer(t, "name", config), "%+v", config)
	}

	theirs, err := b.as(t, "namespace-theirs").SubscribeSync("_INBOX.>")
	require.NoError(t, err)
	require.Nil(t, u.makeConsumer(t, "name", jetstream.ConsumerConfig{FilterSubject: "handover.progress.ours.*"}))
	_, err = theirs.NextMsg(100 * time.Millisecond)
	require.Error(t, err, "another namespace's user heard our answer")
}

// The server writes to a reply or deliver subject without asking whether the user could.
func TestANamespacesUserCannotHaveTheServerWriteElsewhere(t *testing.T) {
	t.Parallel()
	b := startBus(t, twoNamespaces)
	requests, progress := b.makeStream(t, events.RequestStream, "request"), b.makeStream(t, events.ProgressStream, "progress")
	b.record(t, "ours", 1, events.Accepted)
	u := b.as(t, "namespace-ours")

	pulled := jetstream.ConsumerConfig{FilterSubject: "handover.progress.ours.*"}
	pushed := jetstream.ConsumerConfig{FilterSubject: pulled.FilterSubject, DeliverSubject: "handover.request.theirs.scale", IdleHeartbeat: 100 * time.Millisecond}
	require.Nil(t, u.makeConsumer(t, "pulled", pulled))
	require.Nil(t, u.makeConsumer(t, "pushed", pushed))
	for _, reply := range []string{"handover.request.theirs.scale", "handover.progress.theirs.shrink-1"} {
		require.NoError(t, u.PublishRequest("handover.request.ours.scale", reply, nil))
		require.NoError(t, u.PublishRequest(createConsumer+".broken.handover.progress.ours.*", reply, nil))
		require.NoError(t, u.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.HANDOVER_PROGRESS.pulled", reply, []byte(`{"batch":5,"no_wait":true}`)))
	}
	_, err := u.client.Send(bounded(t), scale("ours"))
	require.NoError(t, err)

	for range 5 { // heartbeats
		time.Sleep(pushed.IdleHeartbeat)
		require.Equal(t, map[string]uint64{"handover.request.ours.scale": 3}, stored(t, requests))
		require.Equal(t, map[string]uint64{"handover.progress.ours.shrink-1": 1}, stored(t, progress))
	}
}

func TestUsersComeAndGoWithAReload(t *testing.T) {
	t.Parallel()
	b := startBus(t, `{nats: {replicas: 1, userNamespaces: [old]}}`)
	b.makeStream(t, events.RequestStream, "request")
	b.makeStream(t, events.ProgressStream, "progress")
	b.record(t, "new", 1, events.Accepted)
	old := b.as(t, "namespace-old")

	b.configure(t, `{nats: {replicas: 1, userNamespaces: [new]}}`)
	for range 2 { // as run-nats.sh does
		require.NoError(t, b.Reload())
	}

	added := b.as(t, "namespace-new")
	_, err := added.client.Send(bounded(t), scale("new"))
	require.NoError(t, err)
	_, err = added.client.Get(bounded(t), "new", "shrink-1")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return !old.IsConnected() }, patience, 10*time.Millisecond)
}

// makeConsumer returns the server's objection to a consumer, asked for on the subject that namespace ours may use.
func (u user) makeConsumer(t *testing.T, name string, config jetstream.ConsumerConfig) *jetstream.APIError {
	t.Helper()
	body, err := json.Marshal(struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
	}{events.ProgressStream, config})
	require.NoError(t, err)
	reply, err := u.RequestWithContext(bounded(t), createConsumer+"."+name+".handover.progress.ours.*", body)
	require.NoError(t, err)
	var answer struct{ Error *jetstream.APIError }
	require.NoError(t, json.Unmarshal(reply.Data, &answer))
	return answer.Error
}

func TestANamespacesUserCannotFillTheStreamOfRequests(t *testing.T) {
	t.Parallel()
	b := startBus(t, twoNamespaces)
	requests, u := b.makeStream(t, events.RequestStream, "request"), b.as(t, "namespace-ours")
	forNodes, want := []events.Verb{events.VerbConvert, events.VerbRevert, events.VerbRetire}, map[string]uint64{}
	for _, verb := range append(forNodes, "made-up") {
		require.NoError(t, u.Publish(events.RequestSubject("ours", verb), nil))
	}
	for _, verb := range events.Verbs() {
		if subject := events.RequestSubject("ours", verb); !slices.Contains(forNodes, verb) {
			_, err := u.js.Publish(bounded(t), subject, nil)
			require.NoError(t, err, subject)
			want[subject] = 1
		}
	}
	require.Equal(t, want, stored(t, requests))
	require.Len(t, want, 7, "the stream's size allows for no more: see docs/limits.md")
}
