//go:build faults

package outages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/wait"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestTheAPIServerIsDown(t *testing.T) {
	t.Parallel()
	s := newStage(t, sandbox.Options{})
	s.endure(t, func(ctx context.Context, m *moment) (func() error, error) {
		before := s.taps.Unanswered.Load()
		return func() error {
			return errors.Join(m.hinders(ctx, &s.taps.Unanswered, before), s.Start(ctx, sandbox.APIServer))
		}, s.Kill(ctx, sandbox.APIServer)
	})
}

func TestTheAPIServerThrottles(t *testing.T) {
	t.Parallel()
	s := newStage(t, sandbox.Options{})
	s.endure(t, func(ctx context.Context, m *moment) (func() error, error) {
		before := s.taps.Throttled.Load()
		s.taps.Throttle(true)
		return func() error {
			defer s.taps.Throttle(false)
			return m.hinders(ctx, &s.taps.Throttled, before)
		}, nil
	})
}

func TestAllJetStreamDataIsWiped(t *testing.T) {
	t.Parallel()
	s := newStage(t, sandbox.Options{})
	s.forgetful = true
	s.endure(t, func(ctx context.Context, _ *moment) (func() error, error) {
		return func() error { return nil }, s.Wipe(ctx, sandbox.NATS)
	})
}

// NATS turns JetStream off when a write finds no space, so the way out is to make room and restart it.
func TestTheBusHasAFullDisk(t *testing.T) {
	t.Parallel()
	s := newStage(t, sandbox.Options{})
	disk := filepath.Join(s.Dir, "nats", "nats-1")
	require.NoError(t, s.Kill(t.Context(), sandbox.NATS))
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=6g"); err != nil {
		t.Skip("a small disk takes root: ", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	require.NoError(t, errors.Join(s.Start(t.Context(), sandbox.NATS), s.AwaitReady(t.Context())))

	complaints := func() int {
		log, _ := os.ReadFile(s.Components[0].Log)
		return strings.Count(string(log), syscall.ENOSPC.Error())
	}
	s.endure(t, func(ctx context.Context, _ *moment) (func() error, error) {
		var usage syscall.Statfs_t
		before, err := complaints(), syscall.Statfs(disk, &usage)
		used := (usage.Blocks - usage.Bfree) * uint64(usage.Bsize)
		return func() error {
			full := await(ctx, "the disk to be full", func() bool { return complaints() > before })
			return errors.Join(full, syscall.Mount("", disk, "", syscall.MS_REMOUNT, "size=6g"), s.Restart(ctx, sandbox.NATS))
		}, errors.Join(err, syscall.Mount("", disk, "", syscall.MS_REMOUNT, fmt.Sprint("size=", used)))
	})
}

var redundant = sandbox.Options{NATSServers: 3, Replicas: 2}

// pause has the owner wake after another has done all that the user asked for. Its write arrives only then.
func (s stage) pause(ctx context.Context, m *moment) (func() error, error) {
	m.holding = true
	return func() error {
		return errors.Join(await(ctx, "the user", m.done.Load), m.awaitTakeover(ctx), s.Resume(ctx, m.From))
	}, s.Pause(ctx, m.From)
}

func TestAPausedOwnerWakes(t *testing.T) {
	t.Parallel()
	s := newStage(t, redundant)
	s.endure(t, s.pause)
}

func TestAPausedSyncerWakes(t *testing.T) {
	t.Parallel()
	s := newStage(t, redundant)
	s.endureFrom(t, slices.DeleteFunc(slices.Clone(scenarios), func(c scenario) bool { return c.tellsNoMember }), firstOrder, s.pause)
}

func TestTheNATSLeaderIsLost(t *testing.T) {
	t.Parallel()
	s := newStage(t, redundant)
	conn := s.Bus(t)
	s.endure(t, func(ctx context.Context, m *moment) (func() error, error) {
		leader, err := leadFromBeside(ctx, conn, m.From)
		return func() error {
			return errors.Join(await(ctx, "the user", m.done.Load), s.Start(ctx, leader))
		}, errors.Join(err, s.Kill(ctx, leader))
	})
}

// The owner stays connected to a server that led every stream, and for a while still thinks so.
func TestANATSMinorityIsCutOff(t *testing.T) {
	t.Parallel()
	s := newStage(t, redundant)
	conn := s.Bus(t)
	s.endure(t, func(ctx context.Context, m *moment) (func() error, error) {
		leader, err := leadFromBeside(ctx, conn, m.From)
		mend := s.taps.CutOff(leader)
		return func() error {
			defer mend()
			return m.awaitTakeover(ctx)
		}, err
	})
}

// leadFromBeside has the NATS server that a replica is attached to lead every stream, and names it.
func leadFromBeside(ctx context.Context, conn *nats.Conn, replica string) (server string, _ error) {
	server = sandbox.NATS + replica[strings.LastIndex(replica, "-"):]
	js, err := jetstream.New(conn)
	if err != nil {
		return server, err
	}
	return server, wait.For(ctx, server+" to lead", func(ctx context.Context) (elsewhere error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		streams := js.ListStreams(ctx)
		for stream := range streams.Info() {
			if stream.Cluster.Leader != server {
				_, err := conn.RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+stream.Config.Name, fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, server))
				elsewhere = errors.Join(err, fmt.Errorf("%q leads %s", stream.Cluster.Leader, stream.Config.Name))
			}
		}
		return errors.Join(elsewhere, streams.Err())
	})
}
