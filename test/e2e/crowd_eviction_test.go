package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/sandbox"
)

const (
	evictionTarget = 25 * time.Millisecond
	// A round evicts this many pods from each of so many groups.
	evictedGroups, evictedPerGroup = 5, 20
	// Every tenth comes after a pause, as a drain's retries do.
	spacedEvery, spacing = 10, 1500 * time.Millisecond
	settling             = 250 * time.Millisecond
)

// benchmarkEviction sends each eviction as soon as the last has returned, and so while the control plane replaces that one's pod.
func (c *crowd) benchmarkEviction(b *testing.B) {
	decisions := c.evictRounds(b, func(i int, _ *corev1.Pod) {
		if i%spacedEvery == 0 {
			<-time.After(spacing)
		}
	})
	reportLatency(b, decisions, evictionTarget)
}

// benchmarkSpacedEviction lets the control plane finish first. In the place of the next eviction it times a bare read of
// that pod, which is the least that any decision on a live read would have cost then.
func (c *crowd) benchmarkSpacedEviction(b *testing.B) {
	var reads []time.Duration
	decisions := c.evictRounds(b, func(_ int, next *corev1.Pod) {
		began := time.Now()
		require.NoError(b, c.Client.Get(b.Context(), client.ObjectKeyFromObject(next), &corev1.Pod{}))
		reads = append(reads, time.Since(began))
		<-time.After(settling)
	})
	fmt.Printf("A bare read just after an eviction took %s at the median, and %s at the 99th percentile\n", percentile(reads, 0.5), percentile(reads, 0.99))
	reportLatency(b, decisions, evictionTarget)
}

// evictRounds really evicts a hundred pods a round, each under a budget of 100 pods, and calls before ahead of each.
// It returns the tracker's own times, from the call to its answer. The client's also has the API server deleting the pod.
func (c *crowd) evictRounds(b *testing.B, before func(i int, next *corev1.Pod)) (decisions []time.Duration) {
	groups := c.groups[:min(evictedGroups, len(c.groups))]
	for _, g := range groups {
		c.MustRun(b, "kubectl", "patch", "-n", g.namespace, "availabilitybudget", g.name, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"maxUnavailable":%d}}`, evictedPerGroup))
		c.MustRun(b, "kubectl", "wait", "-n", g.namespace, "availabilitybudget", g.name, "--for=condition=Ready", "--timeout=3m")
	}
	var calls []time.Duration
	for b.Loop() {
		spent := timeSpentDeciding(b, c.Sandbox)
		for i := range evictedPerGroup * len(groups) {
			pod := groups[i%len(groups)].pods[i/len(groups)]
			before(i, pod)
			began := time.Now()
			require.NoError(b, evict(b.Context(), c.Sandbox, pod.Namespace, pod.Name))
			calls = append(calls, time.Since(began))
			earlier := spent
			spent = timeSpentDeciding(b, c.Sandbox)
			decisions = append(decisions, spent-earlier)
		}
		for _, g := range groups {
			requireRetry(b, evict(b.Context(), c.Sandbox, g.namespace, g.pods[evictedPerGroup].Name))
		}
		for i := range groups {
			c.refill(b, &groups[i])
		}
	}
	b.ReportMetric(percentile(calls, 0.5).Seconds()*1000, "client-p50-ms")
	return decisions
}

func timeSpentDeciding(b *testing.B, s *sandbox.Sandbox) (total time.Duration) {
	for _, seconds := range trackerMetric(b, s, "handover_eviction_seconds_sum") {
		total += time.Duration(seconds * float64(time.Second))
	}
	return total
}

// refill starts the replacements of a group's evicted pods, and waits until they are available.
func (c *crowd) refill(b *testing.B, g *group) {
	for _, pod := range c.await(b, *g, "replaced", func(*corev1.Pod) bool { return true }) {
		if pod.Status.Phase == corev1.PodPending {
			require.NoError(b, startPuppet(b.Context(), c.Sandbox, pod, time.Now()))
		}
	}
	g.pods = c.await(b, *g, "available", func(pod *corev1.Pod) bool { return availability(pod).Status == corev1.ConditionTrue })
}
