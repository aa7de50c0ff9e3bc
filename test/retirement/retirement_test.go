//go:build realnodes

package retirement

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/guests"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/internal/supervisor"
	"github.com/handover-dev/handover/test/sandbox"
)

// underLoad does the work while both data systems are written to and their copies counted, and then reads everything back.
func (w *workload) underLoad(t *testing.T, work func()) {
	streamload.Watch(t, w.Sandbox, w.store)
	stopWriting := w.streams.KeepWriting(t.Context())
	w.lists.WatchCopies(func() { w.lists.During(work) })
	require.Positive(t, stopWriting(), "the writer never got through")

	w.lists.Verify()
	_, err := w.streams.Verify(t.Context())
	require.NoError(t, err)
}

// emptyGently fails the test if the node's session is cut, or the budget of its web pods broken.
func (w *workload) emptyGently(t *testing.T, node string, by method) guests.Outcome {
	seated, dismiss := w.seat(t, node)
	stop := seated.Watch(t.Context(), match)
	w.empty(t, node, by)
	outcome := stop()
	require.False(t, outcome.Cut, "the session was cut")
	require.Zero(t, outcome.OverBudget, "the web pods' budget was broken")
	dismiss()
	return outcome
}

func (w *workload) requireWholeBus(t *testing.T) {
	sandbox.Eventually(t, "the bus to have its three servers", func(context.Context) error {
		if ready := w.StatefulSet(t, supervisor.Release, "handover-nats").Status.ReadyReplicas; ready != 3 {
			return fmt.Errorf("%d are ready", ready)
		}
		return nil
	})
	w.MustRun(t, "kubectl", "wait", "datacluster/handover-nats", "-n", supervisor.Release, "--for=condition=Ready", "--timeout=3m")
}

func TestANodeIsEmptiedAndPoweredOff(t *testing.T) {
	w := newWorkload(t)
	for _, c := range []struct {
		name       string
		by         method
		isHandover bool
	}{{"by kubectl drain", drain, false}, {"by handover retire", retire, true}} {
		t.Run(c.name, func(t *testing.T) {
			node := w.busiest(t, c.isHandover)
			var giveBack func()
			w.underLoad(t, func() {
				require.Equal(t, c.isHandover, w.emptyGently(t, node, c.by).Told)
				giveBack = w.powerOff(t, node)
			})
			w.valkey.AwaitPrimaries(3)
			w.requireWholeBus(t)
			giveBack()
		})
	}
}

func TestEveryNodeIsRetiredInTurn(t *testing.T) {
	w := newWorkload(t)
	w.underLoad(t, func() {
		for n := 1; n <= nodes; n++ {
			node := fmt.Sprint("node-", n)
			w.emptyGently(t, node, retire)
			w.requireWholeBus(t)
			w.MustRun(t, "kubectl", "uncordon", node)
		}
	})
	w.valkey.AwaitPrimaries(3)
}
