//go:build bench

package allocbench

import (
	"context"
	"fmt"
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
func startBareResponder(b *bench) func(context.Context, int) error {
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

// newPodUpdater is as kind to that design as it can be: the smallest pods, one for each client
// so that none conflicts, a patch, and only metadata sent back. It returns how to make a request.
func newPodUpdater(b *bench) func(context.Context, int) error {
	namespace := b.Namespace(b)
	pods := make([]*metav1.PartialObjectMetadata, clients)
	for i := range pods {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("pod-", i)},
			Spec:       corev1.PodSpec{SchedulerName: "nobody", AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "game", Image: "game"}}},
		}
		require.NoError(b, b.Client.Create(b.Context(), pod))
		pods[i] = &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: pod.ObjectMeta}
	}
	return func(ctx context.Context, i int) error {
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{"session":%q}}}`, pods[i].ResourceVersion, nuid.Next())
		pods[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		return b.Client.Patch(ctx, pods[i], client.RawPatch(types.MergePatchType, patch))
	}
}
