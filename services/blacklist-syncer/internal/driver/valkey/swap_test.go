//go:build linux

package valkey

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/internal/driver"
)

// replicated has three primaries, 0 to 2, whose replicas are 3 to 5. The twin is 6.
var replicated = setup{shardOf: []int{0, 1, 2, 0, 1, 2}, twins: 1}

const twinOrdinal, twinName = 6, "valkey-6"

func TestSwapConformance(t *testing.T) {
	t.Parallel()
	older := replicated
	older.program = os.Getenv("HANDOVER_OLDER_SERVER")
	for name, test := range map[string]struct {
		setup
		source int
	}{
		"APrimaryWithoutReplicas": {setup{shardOf: []int{0, 1, 2}, twins: 1}, 1},
		"APrimary":                {replicated, 1},
		"AReplica":                {replicated, 4},
		"AnOlderServer":           {older, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "AnOlderServer" && older.program == "" {
				t.Skip("HANDOVER_OLDER_SERVER does not name a Redis or Valkey 8 server")
			}
			drivertest.SwapSuite{
				Open: Open, New: func(t *testing.T) drivertest.System { return newSystem(t, test.setup) },
				Size: len(test.shardOf), Source: test.source, SoleCopies: len(test.shardOf) == 3,
			}.Run(t)
		})
	}
}

// filledTwin returns a loaded cluster in which the gate is open for a swap of the source.
func filledTwin(t *testing.T, with setup, source int) (*system, *drivertest.Operator, driver.Swap) {
	s := newSystem(t, with)
	s.Load()
	o := drivertest.NewOperator(t, Open, s)
	o.AwaitHealthy(len(with.shardOf))
	swap := o.BeginSwap(o.Member(source), s.pods[len(with.shardOf)].Name)
	s.Start(len(with.shardOf))
	o.Reopen()
	o.Fill(swap)
	return s, o, swap
}

func TestATwinThatValkeyElectedIsAbandonedByFailingBack(t *testing.T) {
	t.Parallel()
	s, o, swap := filledTwin(t, setup{shardOf: []int{0, 1, 2}, twins: 1}, 1)
	s.Stop(1)
	s.await(3, "master", "ROLE")
	o.Reopen()
	o.Fill(swap) // The twin has it all, so the swap could still complete.

	blocker, err := o.Driver().Abandon(t.Context(), swap)
	require.NoError(t, err)
	require.NotNil(t, blocker, "the twin has the only copy")
	require.Equal(t, "CopyNeeded", blocker.Reason)

	s.Start(1)
	o.Reopen()
	o.Abandon(swap)
	s.Stop(3)
	s.requireShape(3, 1)
	s.Verify()
}

func TestASwapFollowsAFailoverAndOutlivesItsTwinsVolume(t *testing.T) {
	t.Parallel()
	s, o, swap := filledTwin(t, replicated, 4)
	s.do(4, "CLUSTER", "FAILOVER")
	s.await(4, "master", "ROLE")
	o.Fill(swap)

	swap = o.Commit(swap)
	s.Stop(twinOrdinal)
	s.Wipe(twinOrdinal)
	s.Start(twinOrdinal)
	o.Reopen()
	o.HandOver(swap)
	o.KeepOut(swap.Source)
	require.Contains(t, s.do(twinOrdinal, "ROLE"), "master")
	s.Stop(4)
	s.requireShape(3, 2)
	s.Verify()
}

func TestTheSourceKeepsItsCopyWhileItsShardLacksOne(t *testing.T) {
	t.Parallel()
	s, o, swap := filledTwin(t, replicated, 1)
	swap = o.Commit(swap)
	s.Stop(4)
	o.Reopen()
	o.Await("the source to be held back", func(d driver.Driver) error {
		left, err := d.HandOver(t.Context(), swap)
		require.True(t, err != nil || left.Pending != nil, "the source was emptied")
		return wantReason("CopyNeeded", left.Pending, err)
	})
	require.Contains(t, s.do(twinOrdinal, "ROLE"), "master")

	s.Start(4)
	o.Reopen()
	o.HandOver(swap)
	s.Verify()
}

func TestAMemberThatWasDeadBeforehandIsSwappedAndKeptOut(t *testing.T) {
	t.Parallel()
	s := newSystem(t, replicated)
	s.Load()
	o := drivertest.NewOperator(t, Open, s)
	o.AwaitHealthy(6)
	s.Stop(1)
	o.Reopen()
	swap := o.BeginSwap(driver.Member{Name: "valkey-1"}, twinName)
	s.Start(twinOrdinal)
	o.Reopen()
	o.Fill(swap)
	o.Complete(swap)
	s.requireShape(3, 2)

	s.Start(1)
	// It makes itself a replica. While it loads that copy it does not answer, and so passes for being still away.
	s.await(1, "master_link_status:up", "INFO", "replication")
	o.Reopen()
	o.KeepOut(swap.Source)
	require.Equal(t, "0", s.do(1, "DBSIZE"))
	o.AwaitWhole(6)
	s.Verify()
}

// With two replicas, a shard gives one to a primary that has lost its own. That may be the twin or the source.
func TestASwapSurvivesReplicaMigration(t *testing.T) {
	t.Parallel()
	s, o, swap := filledTwin(t, replicated, 4)
	s.Stop(5)
	s.await(2, "connected_slaves:0", "INFO", "replication")
	// The primary calls it online before it has loaded anything, and until then it is no copy that the driver must leave.
	s.eventually(func() error {
		source, _ := s.try(4, "ROLE")
		twin, _ := s.try(twinOrdinal, "ROLE")
		if !regexp.MustCompile(regexp.QuoteMeta(s.pods[2].IP) + ` \d+ connected`).MatchString(source + twin) {
			return fmt.Errorf("neither has the copy yet: %s%s", source, twin)
		}
		return nil
	})
	s.await(2, "state=online", "INFO", "replication")
	o.Reopen()
	for range 3 {
		_, err := o.Driver().Fill(t.Context(), swap)
		require.NoError(t, err)
	}
	require.NotEmpty(t, o.Compare(swap).Blockers)
	require.Contains(t, s.do(4, "ROLE")+s.do(twinOrdinal, "ROLE"), s.pods[2].IP, "the migrant is that shard's only replica")

	s.Start(5)
	o.Reopen()
	o.Fill(swap)
	o.Complete(swap)
	s.Stop(4)
	s.requireShape(3, 2)
	s.Verify()
}

func TestTheGateIsShutForATwinThatWouldEvict(t *testing.T) {
	t.Parallel()
	s, o, swap := filledTwin(t, setup{shardOf: []int{0, 1, 2}, twins: 1}, 1)
	s.do(3, "CONFIG", "SET", "maxmemory", "1000")
	blockers := o.Compare(swap).Blockers
	require.Len(t, blockers, 1)
	require.Equal(t, "NotEnoughMemory", blockers[0].Reason)
	require.Equal(t, "slots 5461-10921", blockers[0].Partition)
}

func wantReason(reason string, blocker *events.Blocker, err error) error {
	if err == nil && (blocker == nil || blocker.Reason != reason) {
		return fmt.Errorf("want %s, have %v", reason, blocker)
	}
	return err
}
