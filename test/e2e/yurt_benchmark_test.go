package e2e

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/internal/yurttest"
	"github.com/handover-dev/handover/test/sandbox"
)

var (
	yurtNodes = flag.Int("yurt-nodes", 5000, "converted Node objects in BenchmarkYurtCluster")
	yurtIdle  = flag.Duration("yurt-idle", 25*time.Second, "length of each round in which BenchmarkYurtCluster counts writes")
)

const planTarget = time.Second

// BenchmarkYurtCluster measures the planner and the converter among many converted nodes.
//
//	make bench BENCH=YurtCluster
func BenchmarkYurtCluster(b *testing.B) {
	s := yurttest.New(b)
	p := s.Puppets(b, "shop", 1)
	s.Specify(b, `{edgeNodes: {namePattern: ^shop-}, rollout: {soak: 0s}, yurtTunnel: {enabled: false}}`)
	s.Await(b, "Converted", yurttest.Converted(1))
	s.Patch(b, yurttest.Cluster(), `{"spec":{"rollout":{"paused":true}}}`)

	// One node was converted in earnest, and the rest get its record.
	model := s.Node(b, p.Name(1))
	var joining errgroup.Group
	joining.SetLimit(8)
	for n := 2; n <= *yurtNodes; n++ {
		joining.Go(func() error {
			if err := p.Join(b.Context(), p.Name(n)); err != nil {
				return err
			}
			var node corev1.Node
			if err := s.Client.Get(b.Context(), client.ObjectKey{Name: p.Name(n)}, &node); err != nil {
				return err
			}
			// A patch, since the controller manager is writing to the new node too.
			before := node.DeepCopy()
			node.Labels[yurt.EdgeWorkerLabel] = model.Labels[yurt.EdgeWorkerLabel]
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, yurt.RecordAnnotation,
				strings.ReplaceAll(model.Annotations[yurt.RecordAnnotation], string(model.UID), string(node.UID)))
			return s.Client.Patch(b.Context(), &node, client.MergeFrom(before))
		})
	}
	require.NoError(b, joining.Wait())
	settle := func(b *testing.B) {
		s.Await(b, "Converted", yurttest.Converted(int32(*yurtNodes)), func(status yurt.YurtClusterStatus) bool { return status.Operation == "" })
		sandbox.Eventually(b, "a second with no writes", func(context.Context) error {
			before := apiWrites(b, s)
			<-time.After(time.Second)
			if writes := apiWrites(b, s) - before; writes > 0 {
				return fmt.Errorf("there were %v", writes)
			}
			return nil
		})
	}

	// From the write of the spec until the rollout's plan is on the bus.
	b.Run("plan", func(b *testing.B) {
		progress, err := s.Bus(b).SubscribeSync(events.ProgressSubject(events.ClusterScope, events.Any))
		require.NoError(b, err)
		var delays []time.Duration
		for b.Loop() {
			settle(b)
			started := time.Now()
			s.Patch(b, yurttest.Cluster(), `{"spec":{"yurtVersion":"v1.7.1"}}`)
			awaitPlan(b, progress)
			delays = append(delays, time.Since(started))
			s.Patch(b, yurttest.Cluster(), `{"spec":{"yurtVersion":null}}`)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(slices.Max(delays).Seconds()*1000, "slowest-ms")
		require.Less(b, slices.Max(delays), planTarget, delays)
	})
	b.Run("idle", func(b *testing.B) {
		settle(b)
		before := apiWrites(b, s)
		for b.Loop() {
			<-time.After(*yurtIdle)
		}
		writes := apiWrites(b, s) - before
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(writes, "writes")
		b.ReportMetric(float64(len(s.MustRun(b, "kubectl", "get", "--raw", "/apis/"+yurt.GroupVersion.String()+"/yurtclusters/cluster")))/1024, "object-KiB")
		require.Zero(b, writes, "a settled cluster caused API writes")
	})
}

func awaitPlan(b *testing.B, progress *nats.Subscription) {
	for {
		msg, err := progress.NextMsg(time.Minute)
		require.NoError(b, err)
		if p, _ := events.ReadProgress(msg); p.Kind == events.Planned && strings.HasPrefix(p.Message, fmt.Sprintf("change %d of", *yurtNodes)) {
			return
		}
	}
}

// apiWrites returns how often anyone has written to a kind of object that the planner or the converter writes. Nodes' heartbeats are not counted.
func apiWrites(b *testing.B, s yurttest.Sandbox) float64 {
	metrics, err := s.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	require.NoError(b, err)
	const (
		kinds  = `yurtclusters|jobs|pods|events|certificatesigningrequests|(?:cluster)?role(?:binding)?s|configmaps|services|serviceaccounts|daemonsets|deployments`
		writes = `.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\}`
	)
	return sumOf(b, metrics, `apiserver_request_total\{.*resource="(?:`+kinds+`)"`+writes) +
		sumOf(b, metrics, `apiserver_request_total\{.*resource="nodes".*subresource=""`+writes)
}
