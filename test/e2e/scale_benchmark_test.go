package e2e

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/supervisor"
	"github.com/handover-dev/handover/test/sandbox"
)

var (
	scaleNodes   = flag.Int("scale-nodes", 5000, "nodes in BenchmarkLargeCluster, in hundreds; each has ten pods")
	trackedEvery = flag.Int("scale-tracked", 10, "one in so many of its ReplicaSets is Ready and under a budget")
	scaleIdle    = flag.Duration("scale-idle", 15*time.Second, "how long it counts writes")

	services = supervisor.Services
)

const (
	memoryTargetMiB = 1024
	restartTarget   = 10 * time.Second
	// linearSlack is how much more than its share the whole cluster may cost. What is quadratic costs ten times that.
	linearSlack = 1.5
)

// footprint is what a service needs for a cluster of some size.
type footprint struct {
	cpuSeconds, peakMiB float64
	restart             time.Duration
}

// BenchmarkLargeCluster grows a cluster to a tenth of its size and then to all of it, and measures every service at both.
// It runs once, whatever -benchtime says, as Go does with a benchmark that has others in it.
//
//	make bench BENCH=LargeCluster TESTFLAGS='-scale-nodes 500'
func BenchmarkLargeCluster(b *testing.B) {
	require.True(b, *scaleNodes > 0 && *scaleNodes%100 == 0 && *trackedEvery > 0, "-scale-nodes must be a multiple of 100, and -scale-tracked 1 or more")
	c := newLargeCluster(b)
	tenthTook, tenth := c.measure(b, *scaleNodes/10, nil)
	restTook, whole := c.measure(b, *scaleNodes, tenth)
	writes := c.writesWhenSettled(b)

	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "At %d / %d nodes\tCPU (s)\tPeak (MiB)\tRestart (s)\tWatches that two more replicas add\n", *scaleNodes/10, *scaleNodes)
	for _, service := range services {
		t, w, watches := tenth[service], whole[service], c.watchesOfSpares(b, service)
		fmt.Fprintf(table, "%s\t%.1f / %.1f\t%.0f / %.0f\t%.1f / %.1f\t%.0f\n",
			service, t.cpuSeconds, w.cpuSeconds, t.peakMiB, w.peakMiB, t.restart.Seconds(), w.restart.Seconds(), watches)
		assert.Less(b, w.peakMiB, min(memoryTargetMiB, 10*t.peakMiB), "the memory of %s", service)
		assert.Less(b, w.restart, restartTarget, "the restart of %s", service)
		assert.Equal(b, service == "watcher", watches > 0, "replicas of %s add %.0f watches", service, watches)
	}
	require.NoError(b, table.Flush())
	fmt.Print(report.String()) // A benchmark's log is cut after ten lines.

	assert.Less(b, (tenthTook + restTook).Seconds(), 10*linearSlack*tenthTook.Seconds(), "the time grows faster than the cluster")
	assert.Empty(b, writes, "a settled cluster caused API writes")
	fmt.Printf("Taking it in: %.1f / %.1f s. Writes in %s when settled: %v\n", tenthTook.Seconds(), (tenthTook + restTook).Seconds(), *scaleIdle, writes)
	b.Run("load", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(tenthTook.Seconds(), "tenth-s")
		b.ReportMetric((tenthTook + restTook).Seconds(), "whole-s")
	})
}

// measure grows the cluster, and then restarts each service. The CPU time is that of growing alone, added to what came before.
func (c *largeCluster) measure(b *testing.B, nodes int, before map[string]footprint) (time.Duration, map[string]footprint) {
	first := func(service string) sandbox.Component { return replicasOf(c.Sandbox, service)[0] }
	cpu := func(service string) float64 { return sumOf(b, scrape(b, first(service)), "process_cpu_seconds_total") }
	after := map[string]footprint{}
	for _, service := range services {
		after[service] = footprint{cpuSeconds: before[service].cpuSeconds - cpu(service)}
	}
	started := time.Now()
	c.grow(b, nodes)
	took := time.Since(started)
	for _, service := range services {
		after[service] = footprint{cpuSeconds: after[service].cpuSeconds + cpu(service), peakMiB: peakMiB(b, first(service))}
	}

	for _, service := range services {
		f, started := after[service], time.Now()
		require.NoError(b, c.Restart(b.Context(), first(service).Name))
		f.restart, f.peakMiB = time.Since(started), max(f.peakMiB, peakMiB(b, first(service)))
		after[service] = f
	}
	return took, after
}

var writeCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*dry_run="".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*$`)

// writesWhenSettled returns the API server's tallies that rose, in which a write that changes nothing shows too. Its own lease is left out.
// The renewal of a secret path that was called just before is counted apart.
func (c *largeCluster) writesWhenSettled(b *testing.B) []string {
	during := func(spell time.Duration) []string {
		tallies := func() []string { return writeCount.FindAllString(string(scrapeAPIServer(b, c.Sandbox)), -1) }
		before := tallies()
		require.NotEmpty(b, before)
		<-time.After(spell)
		return slices.DeleteFunc(tallies(), func(tally string) bool {
			return slices.Contains(before, tally) || strings.Contains(tally, `resource="leases"`) || strings.Contains(tally, "webhookconfigurations")
		})
	}
	sandbox.Eventually(b, "a second with no writes", func(context.Context) error {
		if writes := during(time.Second); len(writes) > 0 {
			return fmt.Errorf("there were %v", writes)
		}
		return nil
	})
	const webhooks, oneRenewalEach = `\w+webhookconfigurations`, 3 * 2
	before := writesTo(b, c.Sandbox, webhooks)
	writes := during(*scaleIdle)
	renewing := writesTo(b, c.Sandbox, webhooks) - before
	fmt.Printf("Writes that renewed the webhooks' paths: %.0f\n", renewing)
	assert.LessOrEqual(b, int(renewing), oneRenewalEach)
	return writes
}

// watchesOfSpares returns how many more watches the API server has open while three replicas of a service run than with one.
func (c *largeCluster) watchesOfSpares(b *testing.B, service string) float64 {
	watches := func() float64 {
		return sumOf(b, scrapeAPIServer(b, c.Sandbox), `apiserver_longrunning_requests\{.*verb="WATCH".*\}`)
	}
	withOne := watches()
	require.NoError(b, c.Start(b.Context(), service))
	added := watches() - withOne
	c.stopSpares(b, service)
	sandbox.Eventually(b, "their watches to end", func(context.Context) error {
		if open := watches(); open > withOne {
			return fmt.Errorf("there are %v, and were %v", open, withOne)
		}
		return nil
	})
	return added
}
