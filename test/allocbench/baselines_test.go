//go:build bench

package allocbench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// startBareResponder does the least that a durable allocator could: it appends the ids of all
// waiting requests in one fenced write, and sends each back. It returns how to make a request.
func startBareResponder(b *bench) request {
	conn, user := b.Bus(b), b.Bus(b)
	js, err := jetstream.New(conn)
	require.NoError(b, err)
	_, err = js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare.ledger"}, Replicas: 3})
	require.NoError(b, err)
	waiting := make(chan *nats.Msg, 4*clients)
	_, err = conn.ChanSubscribe("bare.allocate", waiting)
	require.NoError(b, err)
	require.NoError(b, conn.Flush())

	go func() {
		for last := uint64(0); ; {
			var batch []*nats.Msg
			select {
			case <-b.Context().Done():
				return
			case first := <-waiting:
				batch = append(batch, first)
			}
			for len(waiting) > 0 {
				batch = append(batch, <-waiting)
			}
			var ids []byte
			for _, request := range batch {
				ids = append(ids, request.Data...)
			}
			ack, err := js.Publish(b.Context(), "bare.ledger", ids, jetstream.WithExpectLastSequencePerSubject(last))
			if err != nil {
				b.Error(err)
				return
			}
			last = ack.Sequence
			for _, request := range batch {
				_ = request.Respond(request.Data) // The caller's time-out reports a failure.
			}
		}
	}()
	return func(context.Context, int) error {
		_, err := user.Request("bare.allocate", []byte(nuid.Next()), 10*time.Second)
		return err
	}
}

// newPodUpdaters is as kind to that design as it can be: the smallest pods, one for each client
// so that none conflicts, and each way to write one. It returns how to make a request, by the way's name.
func newPodUpdaters(b *bench) map[string]request {
	return map[string]request{
		"merge patch": newPatcher(b, types.MergePatchType), "strategic patch": newPatcher(b, types.StrategicMergePatchType), "update": newUpdater(b),
	}
}

func smallestPods(b *bench) []*corev1.Pod {
	namespace := b.Namespace(b)
	pods := make([]*corev1.Pod, clients)
	for i := range pods {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("pod-", i)},
			Spec:       corev1.PodSpec{SchedulerName: "nobody", AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "game", Image: "game"}}},
		}
		require.NoError(b, b.Client.Create(b.Context(), pod))
		pods[i] = pod
	}
	return pods
}

func newUpdater(b *bench) request {
	pods := smallestPods(b)
	return func(ctx context.Context, i int) error {
		pods[i].Annotations, pods[i].ManagedFields = map[string]string{"session": nuid.Next()}, nil
		return b.Client.Update(ctx, pods[i])
	}
}

// newPatcher has only metadata sent back.
func newPatcher(b *bench, kind types.PatchType) request {
	pods := smallestPods(b)
	return func(ctx context.Context, i int) error {
		pod := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: pods[i].ObjectMeta}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{"session":%q}}}`, pod.ResourceVersion, nuid.Next())
		err := b.Client.Patch(ctx, pod, client.RawPatch(kind, patch))
		pods[i].ResourceVersion = pod.ResourceVersion
		return err
	}
}

// fastest returns the request that 100 clients get through most often.
func (b *bench) fastest(ways map[string]request) (best request) {
	var bestRate float64
	for _, name := range slices.Sorted(maps.Keys(ways)) {
		b.load(clients, clients, ways[name]) // The first write to a pod adds its annotation.
		rate := b.load(clients, b.servers/bursts, ways[name]).rate
		if b.note("  by %s, %.0f a second", name, rate); rate > bestRate {
			best, bestRate = ways[name], rate
		}
	}
	return best
}
