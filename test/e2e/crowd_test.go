package e2e

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/sandbox"
)

var (
	crowdPods       = flag.Int("pods", 10_000, "tracked pods in BenchmarkCrowd, in hundreds: 500, 10000")
	crowdNamespaces = flag.Int("namespaces", 10, "namespaces over which BenchmarkCrowd spreads them")
	crowdReplicas   = flag.Int("replicas", 1, "replicas of each service in BenchmarkCrowd; on one machine, more only take turns")
)

const (
	groupSize   = 100
	crowdWindow = 2 * time.Second
)

// crowd is a sandbox full of available puppets.
type crowd struct {
	*sandbox.Sandbox
	groups []group
}

// group is a ReplicaSet of groupSize pods, under a budget of the same name with maxUnavailable 1. Its pods are labelled app=<name>.
type group struct {
	namespace, name string
	pods            []*corev1.Pod
}

const groupManifest = `
apiVersion: handover.dev/v1alpha1
kind: AvailabilityBudget
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  maxUnavailable: 1
  minReadySeconds: %[3]d
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      schedulerName: ` + noScheduler + `
      containers: [{name: app, image: none}]
`

// newCrowd returns once all its pods are available.
func newCrowd(b *testing.B) *crowd {
	require.True(b, *crowdPods > 0 && *crowdPods%groupSize == 0, "-pods must be a multiple of %d", groupSize)
	c := &crowd{Sandbox: sandbox.New(b, sandbox.Options{Replicas: *crowdReplicas})}
	namespaces := make([]string, max(1, *crowdNamespaces))
	for i := range namespaces {
		namespaces[i] = c.Namespace(b)
	}
	for i := range *crowdPods / groupSize {
		g := group{namespace: namespaces[i%len(namespaces)], name: fmt.Sprint("group-", i)}
		require.NoError(b, c.Apply(b.Context(), g.namespace, fmt.Sprintf(groupManifest, g.name, groupSize, crowdWindow/time.Second)))
		g.pods = c.await(b, g, "made", func(*corev1.Pod) bool { return true })

		var starting errgroup.Group
		starting.SetLimit(8)
		for _, pod := range g.pods {
			starting.Go(func() error { return startPuppet(b.Context(), c.Sandbox, pod, time.Now()) })
		}
		require.NoError(b, starting.Wait())
		c.groups = append(c.groups, g)
	}
	for _, g := range c.groups {
		c.await(b, g, "available", func(pod *corev1.Pod) bool { return availability(pod).Status == corev1.ConditionTrue })
	}
	return c
}

// await returns a group's pods once they are all there, and as wanted.
func (c *crowd) await(b *testing.B, g group, what string, wanted func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	sandbox.Eventually(b, "the pods of "+g.name+" to be "+what, func(ctx context.Context) error {
		var list corev1.PodList
		cached := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
		if err := c.Client.List(ctx, &list, cached, client.InNamespace(g.namespace), client.MatchingLabels{"app": g.name}); err != nil {
			return err
		}
		pods = nil
		for _, pod := range list.Items {
			if wanted(&pod) {
				pods = append(pods, &pod)
			}
		}
		if len(pods) != groupSize {
			return fmt.Errorf("%d of %d are", len(pods), groupSize)
		}
		return nil
	})
	return pods
}

// reportLatency reports the median and the 99th percentile, and fails the benchmark if that is over the target.
func reportLatency(b *testing.B, samples []time.Duration, target time.Duration) {
	at := func(share float64) time.Duration { return percentile(samples, share) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(at(0.5).Seconds()*1000, "p50-ms")
	b.ReportMetric(at(0.99).Seconds()*1000, "p99-ms")
	if at(0.99) > target {
		b.Errorf("of %d samples, the median is %s and the 99th percentile %s; the target is %s", len(samples), at(0.5), at(0.99), target)
	}
}

func percentile(samples []time.Duration, share float64) time.Duration {
	slices.Sort(samples)
	return samples[int(math.Ceil(share*float64(len(samples))))-1]
}
