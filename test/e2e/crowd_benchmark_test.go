package e2e

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/handover-dev/handover/test/sandbox"
)

const (
	conditionTarget = 250 * time.Millisecond
	restartsPerSec  = 50
	idleSpell       = 5 * time.Second
)

// BenchmarkCrowd measures the availability-tracker among many tracked pods.
//
//	go test ./test/e2e -run '^$' -bench Crowd -benchtime 3x -timeout 1h -pods 500
func BenchmarkCrowd(b *testing.B) {
	c := newCrowd(b)
	b.Run("condition", c.benchmarkCondition)
	b.Run("eviction", c.benchmarkEviction)
	b.Run("spaced-eviction", c.benchmarkSpacedEviction)
	b.Run("idle", c.benchmarkIdle)
}

// benchmarkCondition restarts 50 pods a second, for ten seconds a round. By the benchmark's one clock, a pod is due
// a window after the API server took its restart, and is late until a watch shows its condition True again.
// So the time that the news takes to reach the tracker counts against it too.
func (c *crowd) benchmarkCondition(b *testing.B) {
	var pods []*corev1.Pod
	for i := range min(10*restartsPerSec, len(c.groups)*groupSize) {
		pods = append(pods, c.groups[i%len(c.groups)].pods[i/len(c.groups)])
	}
	var delays []time.Duration
	busy := c.trackerMetric(b, "process_cpu_seconds_total")
	for b.Loop() {
		delays = append(delays, c.restart(b, pods)...)
	}
	b.ReportMetric((c.trackerMetric(b, "process_cpu_seconds_total")-busy)*1000/float64(len(delays)), "tracker-cpu-ms/pod")
	reportLatency(b, delays, conditionTarget)
}

// restart returns how late each pod was available again.
func (c *crowd) restart(b *testing.B, pods []*corev1.Pod) (delays []time.Duration) {
	// A tracker that is a whole window behind goes from one True straight to the next. The message tells them apart.
	earlier := map[types.UID]string{}
	for _, g := range c.groups {
		for _, pod := range c.await(b, g, "available", func(pod *corev1.Pod) bool { return availability(pod).Status == corev1.ConditionTrue }) {
			earlier[pod.UID] = availability(pod).Message
		}
	}
	runtime.GC() // Or those lists would be collected on the cores that are being measured.
	ctx, cancel := context.WithTimeout(b.Context(), 3*time.Minute)
	defer cancel()
	everywhere := c.Clientset.CoreV1().Pods(metav1.NamespaceAll)
	present, err := everywhere.List(ctx, metav1.ListOptions{Limit: 1})
	require.NoError(b, err)
	// On a busy machine the API server ends a watch that falls behind.
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, present.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: everywhere.Watch})
	require.NoError(b, err)
	defer changes.Stop()

	type restart struct{ sent, taken time.Time }
	var restarts sync.Map
	var restarting errgroup.Group
	restarting.Go(func() error {
		pace := time.NewTicker(time.Second / restartsPerSec)
		defer pace.Stop()
		for _, pod := range pods {
			<-pace.C
			restarting.Go(func() error {
				sent := time.Now()
				err := startPuppet(ctx, c.Sandbox, pod, sent)
				restarts.Store(pod.UID, restart{sent: sent, taken: time.Now()})
				return err
			})
		}
		return nil
	})

	available := map[types.UID]time.Time{}
	for len(available) < len(pods) {
		pod, ok := (<-changes.ResultChan()).Object.(*corev1.Pod)
		require.True(b, ok, "the watch ended with %d of %d pods available again", len(available), len(pods))
		if now := availability(pod); now.Status == corev1.ConditionTrue && now.Message != earlier[pod.UID] {
			available[pod.UID], earlier[pod.UID] = time.Now(), now.Message
		}
	}
	require.NoError(b, restarting.Wait())
	for uid, r := range restarts.Range {
		at := available[uid.(types.UID)]
		require.GreaterOrEqual(b, at.Sub(r.(restart).sent), crowdWindow, "a pod was available early")
		delays = append(delays, at.Sub(r.(restart).taken)-crowdWindow)
	}
	return delays
}

// benchmarkIdle counts the API server's own tally of writes, in which one that changes nothing shows too.
func (c *crowd) benchmarkIdle(b *testing.B) {
	// The budgets' status may still be catching up with the last benchmark.
	const written = "pods|events|availabilitybudgets"
	before := awaitNoWrites(b, c.Sandbox, written)
	for b.Loop() {
		<-time.After(idleSpell)
	}
	writes := writesTo(b, c.Sandbox, written) - before
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(writes, "writes")
	b.ReportMetric(c.trackerMetric(b, "process_resident_memory_bytes")/(1<<20), "tracker-MiB")
	require.Zero(b, writes, "idle pods caused API writes")
}

// awaitNoWrites waits for a second in which none of the resources is written, and returns the count so far.
func awaitNoWrites(b *testing.B, s *sandbox.Sandbox, resources string) (count float64) {
	sandbox.Eventually(b, "a second with no writes", func(context.Context) error {
		count = writesTo(b, s, resources)
		<-time.After(time.Second)
		if writes := writesTo(b, s, resources) - count; writes > 0 {
			return fmt.Errorf("there were %v", writes)
		}
		return nil
	})
	return count
}

// writesTo returns how often anyone has written to the resources, given as "pods|events".
func writesTo(b *testing.B, s *sandbox.Sandbox, resources string) float64 {
	return sumOf(b, scrapeAPIServer(b, s), `apiserver_request_total\{.*resource="(?:`+resources+`)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\}`)
}

// trackerMetric returns the mean of a metric over the tracker's replicas.
func (c *crowd) trackerMetric(b *testing.B, name string) float64 {
	var total float64
	replicas := replicasOf(c.Sandbox, "availability-tracker")
	for _, replica := range replicas {
		total += sumOf(b, scrape(b, replica), name)
	}
	return total / float64(len(replicas))
}

// sumOf adds up the series that match a pattern, of which there must be some.
func sumOf(b *testing.B, metrics []byte, pattern string) (sum float64) {
	series := regexp.MustCompile(`(?m)^`+pattern+` (\S+)$`).FindAllSubmatch(metrics, -1)
	require.NotEmpty(b, series, pattern)
	for _, match := range series {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		require.NoError(b, err)
		sum += value
	}
	return sum
}
