package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	js "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/jetstream"
	"github.com/handover-dev/handover/services/internal/driver"
)

const source, twin = 1, "store-3"

// threeServers has a copy of every stream on each. The source and its twin have the tag "slot", for streams that are to be on them.
type threeServers struct{ *cluster }

func newThreeServers(t *testing.T) threeServers {
	c := newClusterWith(t, 3, func(ordinal int) settings {
		if ordinal == source || ordinal == 3 {
			return settings{top: "server_tags: [slot]"}
		}
		return settings{}
	})
	return threeServers{c}
}

func (c threeServers) Load() {
	c.awaitPlaceable()
	c.add("APP", js.StreamConfig{Name: "R3-0", Replicas: 3}, 20)
	c.add("SHOP", js.StreamConfig{Name: "R3-1", Replicas: 3}, 20)
}

// beginSwap returns a swap of the source whose twin has joined.
func (c threeServers) beginSwap(o *drivertest.Operator, returns bool) driver.Swap {
	member := o.Member(source)
	member.Returns = returns
	swap := o.BeginSwap(member, twin)
	c.Start(3)
	o.Reopen()
	o.Fill(swap)
	return swap
}

func (c threeServers) stop(o *drivertest.Operator, ordinal int) {
	c.Stop(ordinal)
	o.Reopen()
}

func (c threeServers) start(o *drivertest.Operator, ordinal int) {
	c.Start(ordinal)
	o.Reopen()
}

// addOn makes a stream whose only copy is on the server, which must be the source or its twin.
func (c threeServers) addOn(server, name string) {
	client := c.client("APP")
	config := js.StreamConfig{Name: name, Placement: on("slot")}
	eventually(c.t, func() error {
		stream, err := client.CreateStream(context.Background(), config)
		if err == nil && stream.CachedInfo().Cluster.Leader != server {
			return errors.Join(errors.New("it is on the other server"), client.DeleteStream(context.Background(), name))
		}
		return err
	})
	c.add("APP", config, 5)
}

func handOver(swap driver.Swap) func(driver.Driver) (*events.Blocker, error) {
	return func(d driver.Driver) (*events.Blocker, error) {
		left, err := d.HandOver(context.Background(), swap)
		return left.Pending, err
	}
}

func TestSwapConformance(t *testing.T) {
	t.Parallel()
	drivertest.SwapSuite{
		Open: jetstream.Open,
		New:  func(t *testing.T) drivertest.System { return newThreeServers(t) },
		Size: 3, Source: source, CopiesAfterCommit: true, RejoinsByRestart: true,
	}.Run(t)
}

func TestTagSteersEveryStreamToTheTwin(t *testing.T) {
	t.Parallel()
	// By its own lights JetStream would choose store-2, which has the most room and is given no stream at first.
	c := newClusterWith(t, 4, func(ordinal int) settings {
		s := settings{top: fmt.Sprintf("server_tags: [n%d]", ordinal)}
		if ordinal == 2 {
			s.jetStream = "max_file_store: 2GB"
		}
		return s
	})
	c.awaitPlaceable()
	for i := range 3 {
		c.add("APP", js.StreamConfig{Name: fmt.Sprint("R3-", i), Replicas: 3, Placement: on("!n2")}, 5)
	}
	c.add("APP", js.StreamConfig{Name: "R1", Placement: on("!n0", "!n2", "!n3")}, 5)
	client := c.client("APP")
	for _, id := range c.acknowledged.streams() {
		config := c.info(id).Config
		config.Placement = nil
		_, err := client.UpdateStream(t.Context(), config)
		require.NoError(t, err)
	}
	o := c.operator()
	swap := o.BeginSwap(o.Member(1), "store-4")
	require.Contains(t, fmt.Sprint(o.CheckSwap(swap).Warnings), "picks its own destinations")
	c.Start(4)
	o.Reopen()
	o.Fill(swap)
	require.NotContains(t, fmt.Sprint(o.CheckSwap(swap).Warnings), "picks its own destinations")

	stop := c.write()
	o.Complete(swap)
	require.NotZero(t, stop())
	require.EqualValues(t, 4, o.State(swap.Twin).Holds)
	require.Zero(t, o.State(driver.Member{Name: "store-2"}).Holds)
	c.Verify()
}

func TestSoleCopyOnADeadSourceBlocksByName(t *testing.T) {
	t.Parallel()
	c := newThreeServers(t)
	c.Load()
	c.addOn("store-1", "ONLY")
	o := c.operator()
	swap := c.beginSwap(o, false)

	c.stop(o, source)
	const message = "the only copy of stream APP/ONLY is on store-1, which is down"
	blocker := o.Compare(swap).Blockers[0]
	require.Equal(t, message, blocker.Message)
	require.Equal(t, "stream APP/ONLY", blocker.Partition)
	swap = o.Commit(swap) // As if it had died just after the gate.
	require.Equal(t, message, awaitBlocker(o, "SoleCopyDown", handOver(swap)).Message)

	c.start(o, source)
	o.Complete(swap)
	c.Verify()
}

func TestSoleCopyThatIsNewerThanTheRecordIsFoundByRollCall(t *testing.T) {
	t.Parallel()
	c := newThreeServers(t)
	c.Load()
	o := c.operator()
	swap := o.BeginSwap(o.Member(source), twin)
	c.addOn("store-1", "LATE")
	c.start(o, 3)
	c.stop(o, source)
	o.Fill(swap)

	swap = o.Commit(swap)
	for range 2 { // The second time, only the notes tell.
		require.Contains(t, awaitBlocker(o, "SoleCopyDown", handOver(swap)).Message, "seems to have a stream that no other server has")
		o.Reopen()
	}
	c.start(o, source)
	o.Complete(swap)
	c.Verify()
}

func TestStreamThatLandsAsAReturningMemberStopsIsNotLost(t *testing.T) {
	t.Parallel()
	c := newThreeServers(t)
	c.Load()
	o := c.operator()
	swap := c.beginSwap(o, true)
	o.Complete(swap)
	c.addOn("store-1", "LATE")
	c.stop(o, source)

	for range 2 {
		o.Await("StillHolds", func(d driver.Driver) error {
			blocker, err := d.Clear(t.Context(), swap.Source)
			require.False(t, blocker == nil && err == nil, "store-1 was cleared")
			if fault, ok := errors.AsType[*driver.Fault](err); ok && fault.Reason == driver.ReasonStillHolds {
				return nil
			}
			return fmt.Errorf("got %v and %w", blocker, err)
		})
		o.Reopen()
	}
	proof, err := o.Driver().Prove(t.Context(), swap.Source)
	require.NoError(t, err)
	require.NotNil(t, proof.Doubt, "it must not pass for dead while it starts again")

	c.start(o, source)
	o.KeepOut(swap.Source)
	c.stop(o, source)
	o.Clear(swap.Source)
	c.Verify()
}

func TestGroupsThatADeadSourceLeavesWithoutAQuorumStillMove(t *testing.T) {
	t.Parallel()
	c := newThreeServers(t)
	c.Load()
	// Of three streams with two copies, two are on each server.
	for i := range 3 {
		c.add("APP", js.StreamConfig{Name: fmt.Sprint("R2-", i), Replicas: 2}, 5)
	}
	client := c.client("APP")
	eventually(t, func() error {
		watcher, err := client.CreateConsumer(t.Context(), "R3-0", js.ConsumerConfig{MemoryStorage: true, InactiveThreshold: patience})
		if err == nil && watcher.CachedInfo().Cluster.Leader != "store-1" {
			return errors.New("the watcher is on another server")
		}
		return err
	})
	o := c.operator()
	require.Greater(t, o.State(driver.Member{Name: "store-1"}).Holds, int64(2))
	swap := c.beginSwap(o, false)
	c.stop(o, source)
	o.Complete(swap)
	require.NotEmpty(t, o.Proof(swap.Source).KeepVolumes)
	o.AwaitWhole(3)
	c.Verify()
}

func TestTwinIsKeptFreeOfSoleCopiesUntilTheCommit(t *testing.T) {
	t.Parallel()
	c := newThreeServers(t)
	c.Load()
	o := c.operator()
	swap := c.beginSwap(o, false)
	c.addOn(twin, "EARLY")
	o.Fill(swap)
	eventually(t, func() error {
		if info := c.info(streamID{"APP", "EARLY"}); info.Cluster.Leader != "store-1" || len(info.Cluster.Replicas) > 0 {
			return fmt.Errorf("it is on %+v", info.Cluster)
		}
		return nil
	})
	o.Fill(swap)

	refusal := o.Check([]driver.Member{o.Member(2)}).Refusal
	require.NotNil(t, refusal)
	require.Contains(t, refusal.Message, "store-3, a twin that has not been swapped in")

	c.stop(o, 3)
	o.Abandon(swap)
	c.Verify()
}

func TestTwinThatLacksATagIsRefused(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, 3, func(ordinal int) settings {
		if ordinal < 3 {
			return settings{top: "server_tags: [ssd]"}
		}
		return settings{}
	})
	c.awaitPlaceable()
	c.add("APP", js.StreamConfig{Name: "FAST", Replicas: 3, Placement: on("ssd")}, 1)
	c.Start(3)
	o := c.operator()
	o.SetIdle(twin, true)
	swap := driver.Swap{Source: o.Member(source), Twin: driver.Member{Name: twin}}
	const message = "store-3 cannot take stream APP/FAST from store-1: it lacks the tag ssd"
	require.Equal(t, message, o.CheckSwap(swap).Refusal.Message)
	require.Contains(t, fmt.Sprint(o.Compare(swap).Blockers), message)
	awaitBlocker(o, "NoPlacement", handOver(o.Commit(swap)))
	require.EqualValues(t, 1, o.State(swap.Source).Holds)
}

func TestDeadTwinIsNoIllHealthButCountsTowardTheQuorum(t *testing.T) {
	t.Parallel()
	c := newThreeServers(t)
	c.Load()
	o := c.operator()
	c.beginSwap(o, true)
	c.Stop(3)
	o = drivertest.NewOperator(t, func(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
		cluster.Pods = append(cluster.Pods, driver.Pod{Name: twin, Idle: true})
		return jetstream.Open(ctx, cluster)
	}, c)
	o.AwaitWhole(3)
	awaitBlocker(o, "NoMetaQuorum", func(d driver.Driver) (*events.Blocker, error) {
		absence, err := d.Spare(t.Context(), "store-0")
		return absence.Doubt, err
	})
}
