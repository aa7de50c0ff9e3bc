// Package announce publishes an event when a pod becomes available, and when it stops being so.
//
// It compares each pod's fact with a note of what was last announced, and writes the note after the
// event. So a crash loses no event, and a pod that goes while the tracker is down still gets its last one.
package announce

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/availability-tracker/internal/shards"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
)

const notePrefix = "handover.result." + wire.Tracker + ".announced."

// factPatience is how soon a pod that has no fact is looked for again. It may go before it gets one.
const factPatience = 5 * time.Second

var noteEvent = bus.Event[*note]{Type: "dev.handover.result.announced.v1", Source: wire.Tracker}

type announcer struct {
	env   service.Env
	pods  *bus.Table[*corev1.Pod]
	notes *bus.Table[*note]
	share *shards.Share
}

// AddTo adds the loop that announces this replica's share of the pods.
func AddTo(parts *service.Parts, env service.Env, pods *bus.Table[*corev1.Pod], share *shards.Share) {
	a := &announcer{env: env, pods: pods, share: share}
	a.notes = bus.NewTable(notePrefix+">", func(msg *nats.Msg) (bus.Key, *note, bool, error) {
		n, err := noteEvent.Open(msg)
		return bus.KeyOf(msg.Subject), n, n != nil, err
	})
	loop := &service.Loop{Name: "announce", Reconcile: a.reconcile}
	pods.OnChange(func(key bus.Key, _ *corev1.Pod) { share.Wake(loop, key) })
	a.notes.OnChange(func(key bus.Key, _ *note) { share.Wake(loop, key) })
	share.OnGain(func() {
		for _, row := range pods.All() {
			share.Wake(loop, row.Key)
		}
		for _, row := range a.notes.All() {
			share.Wake(loop, row.Key)
		}
	})
	parts.Feeds = append(parts.Feeds, a.notes)
	parts.Loops = append(parts.Loops, loop)
}

func (a *announcer) reconcile(ctx context.Context, key bus.Key) (time.Duration, error) {
	pod := a.pods.Get(key)
	if event, _ := next(a.notes.Get(key), pod); event == nil || !a.share.Has(key) {
		return 0, nil
	}
	if pod == nil {
		if gone, err := a.isGone(ctx, key); !gone || err != nil {
			return factPatience, err
		}
	}
	// The mirror may not have our own last note yet.
	subject := notePrefix + bus.Tokens(key)
	last, sequence, err := noteEvent.Last(ctx, a.env.Bus, subject)
	event, after := next(last, pod)
	if err != nil || event == nil {
		return 0, err
	}
	event.Namespace, event.Pod, event.Time = key.Namespace, key.Name, a.env.Clock.Now()
	if err := a.publish(ctx, fmt.Sprintf("%s-%d", cmp.Or(last, after).Fingerprint, sequence), *event); err != nil {
		return 0, err
	}
	msg, err := noteEvent.Seal(ctx, subject, after)
	if err != nil {
		return 0, err
	}
	if after == nil {
		bus.Expiring(msg)
	}
	_, err = a.env.Bus.Append(ctx, msg, sequence)
	return 0, err
}

// isGone tells a deletion from a fact that was lost with the bus, and is yet to come back.
func (a *announcer) isGone(ctx context.Context, key bus.Key) (bool, error) {
	pod, sequence, err := facts.Pods.Last(ctx, a.env.Bus, key)
	if err == nil && sequence == 0 {
		pod, err = kube.Find[corev1.Pod](ctx, a.env.Kube, key)
	}
	return pod == nil, err
}

// publish takes an id that is the same when the event is sent again, so that NATS or the reader can drop the repeat.
func (a *announcer) publish(ctx context.Context, id string, event events.Availability) error {
	msg, err := envelope.Seal(events.AvailabilitySubject(event.Namespace), envelope.Envelope{
		ID: id, Source: "handover/" + wire.Tracker, Type: events.AvailabilityType, Subject: event.Pod, Time: event.Time,
	}, event)
	if err != nil {
		return err
	}
	msg.Header.Set(jetstream.MsgIDHeader, id)
	return a.env.Bus.Publish(ctx, msg)
}
