//go:build linux

package valkey

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for the cluster's timers, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "10")
	os.Exit(m.Run())
}

func conform(t *testing.T, with setup, shrinkTo int) {
	drivertest.Suite{
		Open: Open,
		New:  func(t *testing.T) drivertest.System { return newSystem(t, with) },
		Size: len(with.shardOf), ShrinkTo: shrinkTo, TooFew: shrinkTo - 1,
		SoleCopies: slices.Max(with.shardOf)+1 == len(with.shardOf),
	}.Run(t)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conform(t, setup{shardOf: []int{0, 1, 2, 3, 4, 5}}, 3)
}

// In the shrink, one shard stays whole, one leaves whole, and four are split, two of them with the primary leaving.
func TestConformanceWithReplicas(t *testing.T) {
	t.Parallel()
	conform(t, setup{shardOf: []int{0, 0, 1, 2, 3, 4, 5, 5, 1, 2, 3, 4}, primaries: []int{0, 2, 3, 10, 11, 6}}, 6)
}

// HANDOVER_OLDER_SERVER is the path of a server without MIGRATESLOTS, such as redis-server or Valkey 8.
func TestConformanceOfAnOlderServer(t *testing.T) {
	t.Parallel()
	program := os.Getenv("HANDOVER_OLDER_SERVER")
	if program == "" {
		require.Empty(t, os.Getenv("CI"), "CI must set HANDOVER_OLDER_SERVER")
		t.Skip("HANDOVER_OLDER_SERVER does not name a Redis or Valkey 8 server")
	}
	conform(t, setup{program: program, shardOf: []int{0, 0, 1, 2, 3, 1, 2, 3}, primaries: []int{0, 5, 6, 7}}, 6)
}
