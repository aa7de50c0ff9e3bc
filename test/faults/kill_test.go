//go:build faults

package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/internal/valkeyload"
	"github.com/handover-dev/handover/test/internal/yugabytesim"
	"github.com/handover-dev/handover/test/sandbox"
)

const load = 2_000

// The tests take turns with it, since each breaks what the others need.
var shared sandbox.Shared

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// One cluster is grown to eight servers, and each victim is killed all through the removal of one.
func TestKillAtEveryStep(t *testing.T) {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream")
	verify := streamload.Live(t, s, namespace, load)
	size := int32(8)
	s.Do(t, events.Scale(namespace, "store", size), events.Succeeded)

	for _, victim := range []string{"planner", "blacklist-syncer", "watcher", "availability-tracker", sandbox.NATS} {
		size--
		t.Run(victim, func(t *testing.T) {
			killThrough(t, s, victim, events.Scale(namespace, "store", size))
			require.Equal(t, size, *s.StatefulSet(t, namespace, "store").Spec.Replicas)
		})
	}
	verify()
}

func TestValkeyShrinksWhileKilled(t *testing.T) {
	s, primaries := shared.Get(t), 5
	v := valkeyload.Start(t, s, primaries, 0)
	writer := v.Load(swappedKeys)
	for _, victim := range []string{"planner", "blacklist-syncer"} {
		primaries--
		writer.During(func() { killThrough(t, s, victim, events.Scale(v.Namespace, "valkey", int32(primaries))) })
		v.AwaitPrimaries(primaries)
		writer.Verify()
	}
}

// This runs against the YugabyteDB simulator, a stand-in.
func TestYugabyteShrinksWhileKilled(t *testing.T) {
	s, size := shared.Get(t), 5
	namespace := s.Example(t, "yugabyte")
	universe := s.Universe(t, namespace)
	universe.Set(`{"moveInterval": "20ms", "deadAfter": "1s"}`)
	universe.Await("the tablets", func(now yugabytesim.Truth) bool { return now.Tablets > 0 && now.Idle })
	for _, victim := range []string{"planner", "blacklist-syncer"} {
		size--
		killThrough(t, s, victim, events.Scale(namespace, "yugabyte", int32(size)))
		after := universe.Truth()
		require.Empty(t, after.Harm)
		require.Empty(t, after.Blacklist)
		require.Zero(t, after.Short)
		require.Len(t, after.Replicas, size)
	}
}

// killThrough kills the victim at each step of an operation, which must succeed.
func killThrough(t *testing.T, s *sandbox.Sandbox, victim string, request events.Request) {
	id := s.Send(t, request).ID
	s.AtEachStep(t, request.Namespace, id, events.Succeeded, s.KillService(t, victim))
	require.NoError(t, s.Start(t.Context(), victim))
	s.RequireEndedOnce(t, request.Namespace, id)
}

func TestKillOneReplicaAfterAnother(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, sandbox.Options{NATSServers: 3, Replicas: 2})
	namespace := s.Example(t, "jetstream")
	verify := streamload.Live(t, s, namespace, load)
	victims := []string{"planner-1", "nats-1", "blacklist-syncer-1", "planner-2", "nats-2", "blacklist-syncer-2", "watcher-1", "availability-tracker-1", "nats-3"}

	id := s.Send(t, events.Scale(namespace, "store", 4)).ID
	kills := 0
	s.AtEachStep(t, namespace, id, events.Succeeded, func(p events.Progress) {
		s.KillService(t, victims[kills%len(victims)])(p)
		kills++
	})
	s.RequireEndedOnce(t, namespace, id)
	require.Equal(t, int32(4), *s.StatefulSet(t, namespace, "store").Spec.Replicas)
	verify()
}

func TestAShrinkFinishesWhenTheBusIsLostPastItsPointOfNoReturn(t *testing.T) {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream")
	verify := streamload.Live(t, s, namespace, load)

	id := s.Send(t, events.Scale(namespace, "store", 3)).ID
	s.Until(t, namespace, id, sandbox.AtStep(events.StepForgotten))
	// With no syncer, the operation cannot end before the wipe.
	require.NoError(t, s.Kill(t.Context(), "blacklist-syncer"))
	require.NoError(t, s.Wipe(t.Context(), sandbox.NATS))
	require.NoError(t, s.Start(t.Context(), "blacklist-syncer"))

	op := s.Follow(t, namespace, id, events.Succeeded, nil)
	require.Contains(t, op.Events[0].Message, "after its record was lost")
	s.RequireEndedOnce(t, namespace, id)
	require.Equal(t, int32(3), *s.StatefulSet(t, namespace, "store").Spec.Replicas)
	verify()
}

func TestServicesStayAliveButUnreadyWithoutTheBusAndStopCleanly(t *testing.T) {
	s := shared.Get(t)
	services := slices.DeleteFunc(slices.Clone(s.Components), func(c sandbox.Component) bool { return c.Service == sandbox.NATS })
	requireAll := func(path string, status int) {
		for _, c := range services {
			sandbox.Eventually(t, c.Name+path, func(ctx context.Context) error {
				if got, body := get(t, c.URL+path); got != status {
					return fmt.Errorf("%d: %s", got, body)
				}
				return nil
			})
		}
	}

	require.NoError(t, s.Kill(t.Context(), sandbox.NATS))
	requireAll("/readyz", http.StatusServiceUnavailable)
	requireAll("/healthz", http.StatusOK)
	require.NoError(t, s.Start(t.Context(), sandbox.NATS))
	requireAll("/readyz", http.StatusOK)

	for _, c := range services {
		_, metrics := get(t, c.URL+"/metrics")
		require.Regexp(t, fmt.Sprintf(`handover_bus_reconnects_total\{service=%q\} [1-9]`, c.Service), metrics)
		require.NoError(t, s.Stop(t.Context(), c.Service))
		require.Contains(t, process.Tail(c.Log, 3), `"message":"stopped"`)
		require.NoError(t, s.Start(t.Context(), c.Service))
	}
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}
