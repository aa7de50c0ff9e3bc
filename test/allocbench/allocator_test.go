//go:build bench

package allocbench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/sandbox"
)

var (
	nodes   = flag.Int("nodes", 100, "simulated nodes, each with 30 servers")
	sustain = flag.Duration("sustain", 20*time.Second, "how long sessions end and are replaced")
)

const (
	nodeSize = 30
	clients  = 100
	// bursts each take an equal share of the servers.
	bursts    = 3
	pacedRate = 1000
	// settling is for the watches and collections that one measurement leaves behind.
	settling = time.Second
)

var anyServer = events.AllocationRequest{Namespace: sandbox.Demo, Fleet: fleetName}

// request is what one of several clients asks once.
type request func(ctx context.Context, client int) error

type bench struct {
	*testing.B
	*sandbox.Sandbox
	servers int
	client  *events.Client
	cluster *cluster
	games   *games
	started time.Time
}

func BenchmarkAllocator(tb *testing.B) {
	b := &bench{B: tb, servers: *nodes * nodeSize, started: time.Now()}
	b.Sandbox = sandbox.New(tb, sandbox.Options{Nodes: 1, NATSServers: 3, Replicas: 3})
	// More replicas would only take turns on the same cores. Those of the allocator come back for the failovers.
	for _, c := range b.Components {
		if c.Service != sandbox.NATS && c.Name != c.Service+"-1" {
			require.NoError(b, b.Stop(b.Context(), c.Name))
		}
	}
	b.client = b.Operations(b)
	b.games = newGames(b)
	b.cluster = startCluster(b)
	b.note("making %d servers on %d nodes", b.servers, *nodes)
	b.cluster.createFleet()

	var f figures
	b.note("choosing the fastest way to update a pod")
	bare, podUpdate := startBareResponder(b), b.fastest(newPodUpdaters(b))
	f.podUpdatesAlone = b.load(1, b.servers/10, podUpdate)
	b.note("measuring bursts")
	b.measureBursts(&f, bare, podUpdate)
	b.note("measuring one client, and %d allocations a second", pacedRate)
	b.games.endAll(readyCall)
	b.cluster.awaitLabels(events.ServerReady, b.servers)
	allocated := b.measureAlone(&f, bare)
	f.memory = b.Metric(b, "allocator-1", "process_resident_memory_bytes")
	require.NoError(b, b.Start(b.Context(), "allocator-2"))
	b.games.moveHalf()
	f.told = b.measureTelling(b.servers - allocated)
	b.note("  p50 %s, and the bare responder %s; sidecars told at p99 %s", millis(f.alone.p50), millis(f.bareAlone.p50), millis(f.told.p99))
	b.cluster.awaitLabels(events.ServerAllocated, b.servers)
	b.note("measuring the sustained rate")
	f.sustained = b.measureSustained()
	b.note("measuring failovers")
	b.measureFailovers(&f)
	b.note("done")
	require.Empty(b, f.print(b.servers), "targets were missed")
}

func (b *bench) note(format string, args ...any) {
	fmt.Printf("%4.0fs  %s\n", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}

func (b *bench) allocate(ctx context.Context, _ int) error {
	_, err := b.client.Allocate(ctx, anyServer)
	return err
}

// load has some clients each send a request as soon as its last is answered, until count have been.
func (b *bench) load(clients, count int, send request) run {
	var sent atomic.Int64
	latencies := make([]time.Duration, count)
	time.Sleep(settling)
	runtime.GC() // This process holds every sidecar, and collecting that is no part of any side's work.
	group, ctx := errgroup.WithContext(b.Context())
	started := time.Now()
	for client := range clients {
		group.Go(func() error {
			for n := int(sent.Add(1)); n <= count; n = int(sent.Add(1)) {
				asked := time.Now()
				if err := send(ctx, client); err != nil {
					return err
				}
				latencies[n-1] = time.Since(asked)
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
	return newRun(latencies, time.Since(started))
}

// measureBursts takes turns with the baselines, so that all meet the same noise. Each round starts once the pods have caught up.
func (b *bench) measureBursts(f *figures, bare, podUpdate request) {
	size := b.servers / bursts
	var mu sync.Mutex
	given := map[string]seat{}
	b.load(clients, size, bare) // Its stream's first writes are slow.
	for i := range bursts {
		f.podUpdates = append(f.podUpdates, b.load(clients, size, podUpdate))
		f.bare = append(f.bare, b.load(clients, size, bare))
		f.bursts = append(f.bursts, b.load(clients, size, func(ctx context.Context, _ int) error {
			asked := time.Now()
			answer, err := b.client.Allocate(ctx, anyServer)
			mu.Lock()
			defer mu.Unlock()
			given[answer.Name] = seat{answer.Node, i, asked}
			return err
		}))
		ended := time.Now()
		b.note("  %.0f a second, the bare responder %.0f, and pod updates %.0f", f.bursts[i].rate, f.bare[i].rate, f.podUpdates[i].rate)
		require.Len(b, given, (i+1)*size, "rule NeverTwice")
		if i == 0 {
			used := map[string]bool{}
			for _, s := range given {
				used[s.node] = true
			}
			f.nodesUsed = len(used)
		}
		b.cluster.awaitLabels(events.ServerAllocated, len(given))
		f.catchUp = append(f.catchUp, time.Since(ended))
		f.burstsTold = append(f.burstsTold, b.untilTold(given, i))
	}
}

// seat is where and in which burst a request was given a server, and when it was sent.
type seat struct {
	node  string
	burst int
	asked time.Time
}

// untilTold measures a burst again, as if each request had lasted until its server's sidecar had the news.
func (b *bench) untilTold(given map[string]seat, burst int) run {
	var asked, told []time.Time
	var latencies []time.Duration
	for name, s := range given {
		if s.burst == burst {
			at := b.games.toldAt(name)
			asked, told, latencies = append(asked, s.asked), append(told, at), append(latencies, at.Sub(s.asked))
		}
	}
	return newRun(latencies, slices.MaxFunc(told, time.Time.Compare).Sub(slices.MinFunc(asked, time.Time.Compare)))
}

// measureAlone asks for long enough to meet several rounds of pod updates. The bare responder
// runs before it, and again once they are over, and the better run counts. It returns how many servers it has allocated.
func (b *bench) measureAlone(f *figures, bare request) (allocated int) {
	allocated = b.servers / 3
	f.bareAlone = b.load(1, allocated, bare)
	f.alone = b.load(1, allocated, b.allocate)
	f.updatesBesideAlone = float64(b.cluster.countOf(events.ServerAllocated)) * f.alone.rate / float64(allocated)
	b.cluster.awaitLabels(events.ServerAllocated, allocated)
	if again := b.load(1, allocated, bare); again.p50 < f.bareAlone.p50 {
		f.bareAlone = again
	}
	return allocated
}

// measureTelling sends requests on a schedule, and times each from then until its server's sidecar has the news.
func (b *bench) measureTelling(count int) run {
	due, servers := make([]time.Time, count), make([]string, count)
	time.Sleep(settling)
	group, ctx := errgroup.WithContext(b.Context())
	started := time.Now()
	for i := range count {
		due[i] = started.Add(time.Duration(i) * time.Second / pacedRate)
		time.Sleep(time.Until(due[i]))
		group.Go(func() error {
			answer, err := b.client.Allocate(ctx, anyServer)
			servers[i] = answer.Name
			return err
		})
	}
	require.NoError(b, group.Wait())
	took := time.Since(started)
	latencies := make([]time.Duration, count)
	for i, name := range servers {
		latencies[i] = b.games.toldAt(name).Sub(due[i])
	}
	return newRun(latencies, took)
}

// measureSustained ends a tenth of the sessions. From then on each replacement is
// allocated as soon as it is Ready and shuts down at once, so the rate is that of whole lives.
func (b *bench) measureSustained() float64 {
	circulating := b.servers / 10
	b.games.churn(circulating)
	var (
		allocated int
		from      time.Time
	)
	for from.IsZero() || time.Since(from) < *sustain {
		err := b.allocate(b.Context(), 0)
		if errors.Is(err, events.ErrEmpty) {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		require.NoError(b, err)
		// The first round was started all at once.
		if allocated++; allocated == circulating {
			from = time.Now()
		}
	}
	return float64(allocated-circulating) / time.Since(from).Seconds()
}

func (b *bench) measureFailovers(f *figures) {
	b.games.stop()
	require.NoError(b, b.Start(b.Context(), "allocator"))
	owner := b.Allocator(b, sandbox.Demo)
	f.ownerKilled = b.outage(func() error { return b.Kill(b.Context(), owner) })
	require.NoError(b, b.Start(b.Context(), owner))

	owner = b.Allocator(b, sandbox.Demo)
	f.ownerPaused = b.outage(func() error { return b.Pause(b.Context(), owner) })
	require.NoError(b, b.Resume(b.Context(), owner))
	b.Allocator(b, sandbox.Demo)

	leader := b.LedgerLeader(b)
	f.leaderKilled = b.outage(func() error { return b.Kill(b.Context(), leader) })
}

// outage returns the time from the start of a fault to the answer to a request that was sent after it.
// All the while 100 clients join sessions, at up to pacedRate together, and each of them must be answered.
func (b *bench) outage(fault func() error) time.Duration {
	join := anyServer
	join.Selectors = []events.ServerSelector{{State: events.ServerAllocated}}
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	var (
		joining  errgroup.Group
		underWay sync.WaitGroup
		over     atomic.Bool
	)
	pace := time.NewTicker(time.Second / pacedRate)
	defer pace.Stop()
	underWay.Add(clients)
	for range clients {
		joining.Go(func() (err error) {
			for answered := sync.OnceFunc(underWay.Done); err == nil && !over.Load(); answered() {
				<-pace.C
				_, err = b.client.Allocate(ctx, join)
			}
			return err
		})
	}
	underWay.Wait()

	started := time.Now()
	err := fault()
	if err == nil {
		_, err = b.client.Allocate(ctx, join)
	}
	took := time.Since(started)
	over.Store(true)
	require.NoError(b, errors.Join(err, joining.Wait()))
	return took
}

// run is one measurement.
type run struct {
	rate     float64
	p50, p99 time.Duration
}

func newRun(latencies []time.Duration, took time.Duration) run {
	slices.Sort(latencies)
	n := len(latencies)
	return run{rate: float64(n) / took.Seconds(), p50: latencies[n/2], p99: latencies[n*99/100]}
}
