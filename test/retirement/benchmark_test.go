//go:build realnodes

package retirement

import (
	"context"
	"testing"
	"time"

	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/internal/wait"
)

// BenchmarkEmptyingANode gives each method a workload of its own, and measures from its start until Kubernetes has noticed that the node is off.
func BenchmarkEmptyingANode(b *testing.B) {
	b.Run("retire", func(b *testing.B) { measure(b, retire, true) })
	b.Run("drain", func(b *testing.B) { measure(b, drain, true) })
	// This comes last, as it takes Handover's webhook away.
	b.Run("native", func(b *testing.B) { measure(b, drain, false) })
}

func measure(b *testing.B, by method, withWebhook bool) {
	w := newWorkload(b)
	node := w.busiest(b, false)
	valkeyIsShort, storeIsShort := w.lists.Shortfall(), streamload.Shortfall(w.Sandbox, w.store)
	isShort := func(ctx context.Context) bool { return valkeyIsShort(ctx) || storeIsShort(ctx) }
	seated, dismiss := w.seat(b, node)
	if !withWebhook {
		w.MustRun(b, "kubectl", "delete", "validatingwebhookconfiguration", "handover-evictions")
	}

	started := time.Now()
	stopWriting, stopPlaying, stopCounting := w.streams.KeepWriting(b.Context()), seated.Watch(b.Context(), match), wait.Stopwatch(b.Context(), isShort)
	var giveBack func()
	writes, _ := w.lists.Despite(func() {
		w.empty(b, node, by)
		b.ReportMetric(time.Since(started).Seconds(), "s-total")
		giveBack = w.powerOff(b, node)
	})
	b.ReportMetric(time.Since(started).Seconds(), "s-watched")
	b.ReportMetric(stopCounting().Seconds(), "s-under-replicated")
	b.ReportMetric(float64(writes+stopWriting()), "writes")
	b.ReportMetric(oneIf(isShort(b.Context())), "still-short")
	outcome := stopPlaying()
	b.ReportMetric(oneIf(outcome.Cut), "sessions-cut")
	b.ReportMetric(outcome.OverBudget.Seconds(), "s-over-budget")

	lost, soleLost := w.lists.Lost(), 0
	for _, stream := range streamload.Streams {
		// A stream that does not answer by then has gone with the node.
		ctx, cancel := context.WithTimeout(b.Context(), 30*time.Second)
		count, _ := w.streams.ReadBack(ctx, stream)
		cancel()
		if stream.Replicas == 1 {
			soleLost += count.Acknowledged - count.Found
		} else {
			lost += count.Acknowledged - count.Found
		}
	}
	b.ReportMetric(float64(lost), "replicated-writes-lost")
	b.ReportMetric(float64(soleLost), "sole-writes-lost")
	b.ReportMetric(0, "ns/op")
	dismiss()
	giveBack()
}

func oneIf(so bool) float64 {
	if so {
		return 1
	}
	return 0
}
