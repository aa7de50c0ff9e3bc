//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	// A server takes this many players, so that the load keeps opening new ones.
	seats   = 150
	servers = 24
	// These are enough to be served as a crowd.
	players = 24

	seatedFleet = `
apiVersion: handover.dev/v1alpha1
kind: Fleet
metadata: {name: arena}
spec:
  replicas: %d
  readiness: Pod
  counters: {players: {capacity: %d}, spectators: {capacity: 1000000000}}
  template: {spec: {containers: [{name: game, image: idle}]}}
`
)

func TestNoSeatIsGivenTwiceOrLost(t *testing.T) {
	t.Parallel()
	s := sandbox.New(t, sandbox.Options{NATSServers: 3, Replicas: 3, Nodes: 3, Services: []string{"watcher", "planner", "allocator"}})
	ctx := t.Context()
	for _, spare := range []string{"watcher-2", "watcher-3", "planner-2", "planner-3"} {
		require.NoError(t, s.Stop(ctx, spare))
	}
	require.NoError(t, s.Apply(ctx, sandbox.Demo, fmt.Sprintf(seatedFleet, servers, seats)))
	s.AwaitFleet(t, sandbox.Demo, "arena", servers, 0)
	h := &history{t: t, client: s.Operations(t), start: time.Now()}

	owner := s.Allocator(t, sandbox.Demo)
	h.joinThrough(func() error { return s.Kill(ctx, owner) })
	require.NoError(t, s.Start(ctx, owner))

	// It wakes with a socket full of requests that another owner has answered, and a pool that has not heard of them.
	owner = s.Allocator(t, sandbox.Demo)
	h.joinThrough(func() error { return s.Pause(ctx, owner) })
	h.joinThrough(func() error { return s.Resume(ctx, owner) })

	leader := s.LedgerLeader(t)
	h.joinThrough(func() error { return s.Kill(ctx, leader) })
	require.NoError(t, s.Wipe(ctx, leader), "it comes back with an empty disk")

	taken := h.readLedger()
	require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(seating, h.operations, time.Minute), "rule NeverTwice")

	require.NoError(t, s.Wipe(ctx, sandbox.NATS))
	sandbox.Eventually(t, "a seat after the wipe", func(ctx context.Context) error {
		answer, err := h.client.Allocate(ctx, joining)
		assert.NotContains(t, taken, answer.Name, "rule NeverTwice")
		return err
	})
	_, err := s.Run(ctx, "kubectl", "-n", sandbox.Demo, "scale", "fleet/arena", "--replicas=0")
	require.NoError(t, err)
	s.AwaitFleet(t, sandbox.Demo, "arena", 0, servers+1)
	for _, name := range taken {
		var pod corev1.Pod
		require.NoError(t, s.Client.Get(ctx, client.ObjectKey{Namespace: sandbox.Demo, Name: name}, &pod), "rule SessionsFinish")
		require.Nil(t, pod.DeletionTimestamp, "rule SessionsFinish")
	}
}

var joining = events.AllocationRequest{
	Namespace: sandbox.Demo, Fleet: "arena",
	Selectors: []events.ServerSelector{{State: events.ServerAllocated}, {}}, Counters: map[string]events.CounterChange{"players": {Add: 1}},
}

// spectating never runs out of seats, so it can keep up the load for as long as a fault takes.
var spectating = events.AllocationRequest{
	Namespace: sandbox.Demo, Fleet: "arena",
	Selectors: []events.ServerSelector{{State: events.ServerAllocated}}, Counters: map[string]events.CounterChange{"spectators": {Add: 1}},
}

// seat is what an operation was told: the count after joining a server, or on reading it.
type seat struct {
	server, counter string
	count           int64
	read            bool
}

// seating says that each join gets the next seat of its server. A seat that was given
// twice, or forgotten, repeats a number. One that was leaked skips a number, or shows in the last read.
var seating = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, _, output any) (bool, any) {
		told, count := output.(seat), state.(int64)
		if !told.read {
			count++
		}
		return told.count == count && (count <= seats || told.counter == "spectators"), count
	},
	Partition: func(all []porcupine.Operation) [][]porcupine.Operation {
		byCounter := map[string][]porcupine.Operation{}
		for _, op := range all {
			told := op.Output.(seat)
			key := told.server + "/" + told.counter
			byCounter[key] = append(byCounter[key], op)
		}
		return slices.Collect(maps.Values(byCounter))
	},
}

type history struct {
	t      *testing.T
	client *events.Client
	start  time.Time

	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) record(called time.Time, told seat) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Call: int64(called.Sub(h.start)), Return: int64(time.Since(h.start)), Output: told})
}

// joinThrough causes a fault while players join as fast as they can. The client retries each join until it has an answer.
func (h *history) joinThrough(fault func() error) {
	const joins = servers * seats / 5 / players
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*time.Minute)
	defer cancel()
	var running sync.WaitGroup
	var struck atomic.Bool
	failures, underWay := make([]error, players), make(chan struct{})
	for player := range players {
		join := func(request events.AllocationRequest, counter string) {
			called := time.Now()
			answer, err := h.client.Allocate(ctx, request)
			h.record(called, seat{server: answer.Name, counter: counter, count: answer.Counters[counter].Count})
			if err != nil {
				failures[player] = err
				cancel()
			}
		}
		running.Go(func() {
			for i := 0; i < joins && failures[player] == nil; i++ {
				if player == 0 && i == joins/10 {
					close(underWay)
				}
				// However slow the fault is, it meets requests in flight, and some joins come after it.
				for i == joins*9/10 && !struck.Load() && failures[player] == nil {
					join(spectating, "spectators")
				}
				join(joining, "players")
			}
		})
	}
	select {
	case <-underWay:
	case <-ctx.Done():
	}
	err := fault()
	struck.Store(true)
	running.Wait()
	require.NoError(h.t, errors.Join(append(failures, err)...))
}

// readLedger adds a read of every server to the history, and returns those with players.
func (h *history) readLedger() (taken []string) {
	var all []events.ListedServer
	called := time.Now()
	sandbox.Eventually(h.t, "the ledger to be read", func(ctx context.Context) (err error) {
		all, err = h.client.Servers(ctx, sandbox.Demo)
		return err
	})
	require.Len(h.t, all, servers)
	for _, server := range all {
		for name, counter := range server.Counters {
			h.record(called, seat{server: server.Name, counter: name, count: counter.Count, read: true})
		}
		if server.State == events.ServerAllocated {
			taken = append(taken, server.Name)
		}
	}
	return taken
}
