package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/valkeyload"
	"github.com/handover-dev/handover/test/sandbox"
)

const valkeyKeys = 100_000

// Growing on kept volumes is the case of https://github.com/OT-CONTAINER-KIT/redis-operator/issues/1407.
func TestValkeyShrinksAndRegrowsOnKeptVolumes(t *testing.T) {
	long(t)
	t.Parallel()
	for name, replicas := range map[string]int{"WithoutReplicas": 0, "WithReplicas": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := valkeyload.Start(t, shared.Get(t), 6, replicas)
			writer := v.Load(valkeyKeys)
			last := 6*v.Copies - 1
			claims, oldID := v.Claims(), v.CLI(last, "cluster", "myid")

			for _, primaries := range []int{3, 6} {
				writer.During(func() { v.Scale(primaries) })
				v.AwaitPrimaries(primaries)
				writer.Verify()
			}
			require.Equal(t, claims, v.Claims())
			require.NotEqual(t, oldID, v.CLI(last, "cluster", "myid"))
		})
	}
}

// This is the case of https://github.com/scylladb/scylla-operator/issues/2436.
func TestValkeyGrowsAgainWhenAMemberIsAlreadyForgotten(t *testing.T) {
	long(t)
	t.Parallel()
	v := valkeyload.Start(t, shared.Get(t), 6, 0)
	writer := v.Load(valkeyKeys)
	oldID := v.CLI(5, "cluster", "myid")

	writer.During(func() {
		v.Scale(3, "--wait=false")
		sandbox.Eventually(t, "the first member to be forgotten", func(context.Context) error {
			if strings.Contains(v.CLI(0, "cluster", "nodes"), oldID) {
				return errors.New("it is still listed")
			}
			return nil
		})
		v.Scale(6)
	})
	v.AwaitPrimaries(6)
	writer.Verify()
	require.NotEqual(t, oldID, v.CLI(5, "cluster", "myid"))
}

// BenchmarkValkeyShrink takes six primaries with the same keys to three, once with Handover and once by hand.
// Handover's time includes stopping the pods, which valkey-cli leaves running.
func BenchmarkValkeyShrink(b *testing.B) {
	var ours, theirs time.Duration
	for b.Loop() {
		ours += timeValkeyShrink(b, func(v *valkeyload.Cluster) { v.Scale(3) })
		theirs += timeValkeyShrink(b, func(v *valkeyload.Cluster) { shrinkWithValkeyCLI(b, v) }, sandbox.Unmanaged)
	}
	b.ReportMetric(0, "ns/op") // mostly setting up
	b.ReportMetric(ours.Seconds()/float64(b.N), "handover-s/op")
	b.ReportMetric(theirs.Seconds()/float64(b.N), "valkey-cli-s/op")
	b.ReportMetric(ours.Seconds()/theirs.Seconds(), "handover/valkey-cli")
	if ours > theirs {
		b.Errorf("Handover took %s, and the target is valkey-cli's %s", ours, theirs)
	}
}

func timeValkeyShrink(b *testing.B, shrink func(*valkeyload.Cluster), edits ...sandbox.Edit) time.Duration {
	v := valkeyload.Start(b, shared.Get(b), 6, 0, edits...)
	writer := v.Load(valkeyKeys)
	began := time.Now()
	shrink(v)
	took := time.Since(began)
	v.AwaitPrimaries(3)
	writer.Verify()
	return took
}

func shrinkWithValkeyCLI(b *testing.B, v *valkeyload.Cluster) {
	run := func(args ...string) error {
		_, err := shared.Get(b).RunNearPods(b.Context(), "valkey-cli", append([]string{"--cluster"}, args...)...)
		return err
	}
	var leaving []string
	rebalance := []string{"rebalance", v.Address(0), "--cluster-weight"}
	for ordinal := 5; ordinal >= 3; ordinal-- {
		// Otherwise the first leaver to empty turns into a replica, and rebalance leaves the others their slots.
		v.CLI(ordinal, "config", "set", "cluster-allow-replica-migration", "no")
		id := v.CLI(ordinal, "cluster", "myid")
		leaving, rebalance = append(leaving, id), append(rebalance, fmt.Sprint(id, "=0"))
	}
	require.NoError(b, run(rebalance...))
	for _, id := range leaving {
		// It is refused until word of the last slot has gone round.
		sandbox.Eventually(b, "del-node", func(context.Context) error { return run("del-node", v.Address(0), id) })
	}
}
