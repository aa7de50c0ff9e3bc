package valkeyload

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/sandbox"
)

const (
	sweepPause   = 100 * time.Millisecond
	sweepTimeout = 2 * time.Second
	// sampledKeys are enough for every shard to have some.
	sampledKeys = 30
	totalSlots  = 16384
)

// holdings has the names of the pods that have keys in each sampled slot.
type holdings map[int64]map[string]bool

// copyWatch counts copies by asking each server for its keys, whatever role it or anyone else says that it has.
type copyWatch struct {
	*Cluster
	slots   []int64
	servers map[types.UID]*watchedServer
}

type watchedServer struct {
	client valkey.Client
	// slots are those of its last answer. A server that was killed keeps them: that is not Handover's doing.
	slots []int64
}

// newWatch returns once every slot has its copies.
func (w *Writer) newWatch() *copyWatch {
	watch := &copyWatch{Cluster: w.cluster, servers: map[types.UID]*watchedServer{}}
	for n := range sampledKeys {
		lookup := w.client.B().Llen().Key(w.key(n)).Build()
		watch.slots = append(watch.slots, int64(lookup.Slot()%totalSlots))
	}
	sandbox.Eventually(watch.t, "the replicas to have what was loaded", watch.whole)
	return watch
}

// WatchCopies watches every pod while the work runs. It fails the test if a slot ever has fewer than
// its copies, or if none ever has one more, since then the work made no swap or the watch is blind.
func (w *Writer) WatchCopies(work func()) {
	v := w.cluster
	watch := w.newWatch()
	ctx, stop := context.WithCancel(v.t.Context())
	ended := make(chan struct{})
	var most int
	var breach error
	go func() {
		defer close(ended)
		most, breach = watch.run(ctx)
	}()
	func() {
		defer func() { stop(); <-ended; watch.close() }()
		work()
	}()
	require.NoError(v.t, breach)
	require.Equal(v.t, v.Copies+1, most, "the most copies that a slot had")
}

func (c *copyWatch) whole(ctx context.Context) error {
	now, err := c.sweep(ctx)
	for slot, pods := range now {
		if len(pods) < c.Copies {
			return fmt.Errorf("slot %d is on %d pods", slot, len(pods))
		}
	}
	return err
}

func (c *copyWatch) run(ctx context.Context) (most int, _ error) {
	var last holdings
	for pace := time.Tick(sweepPause); ctx.Err() == nil; <-pace {
		now, err := c.sweep(ctx)
		if err != nil {
			continue
		}
		for _, slot := range c.slots {
			most = max(most, len(now[slot]))
			// A sweep is no snapshot: it may ask a twin before it has its copy, and the source after it has lost its own.
			either := maps.Clone(now[slot])
			maps.Copy(either, last[slot])
			if last != nil && len(either) < c.Copies {
				return most, fmt.Errorf("at %s slot %d was only on %v", time.Now().Format("15:04:05.000"), slot, slices.Sorted(maps.Keys(either)))
			}
		}
		last = now
	}
	return most, nil
}

func (c *copyWatch) sweep(ctx context.Context) (holdings, error) {
	var pods corev1.PodList
	if err := c.sandbox.Client.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabels{"app": "valkey"}); err != nil {
		return nil, err
	}
	found := holdings{}
	for _, slot := range c.slots {
		found[slot] = map[string]bool{}
	}
	for _, pod := range pods.Items {
		if pod.Status.PodIP == "" || pod.DeletionTimestamp != nil {
			continue
		}
		if c.servers[pod.UID] == nil {
			c.servers[pod.UID] = &watchedServer{}
		}
		server := c.servers[pod.UID]
		c.refresh(ctx, server, pod.Status.PodIP)
		for _, slot := range server.slots {
			found[slot][pod.Name] = true
		}
	}
	return found, ctx.Err()
}

func (c *copyWatch) refresh(ctx context.Context, server *watchedServer, ip string) {
	if server.client == nil {
		connected, err := valkey.NewClient(valkey.ClientOption{
			InitAddress: []string{net.JoinHostPort(ip, "6379")}, DialCtxFn: c.dial, ForceSingleClient: true, DisableCache: true, DisableRetry: true,
		})
		if err != nil {
			if connected != nil {
				connected.Close()
			}
			return
		}
		server.client = connected
	}
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	// A server that is loading counts the keys that it has so far, and fails a ping.
	commands := []valkey.Completed{server.client.B().Ping().Build()}
	for _, slot := range c.slots {
		commands = append(commands, server.client.B().ClusterCountkeysinslot().Slot(slot).Build())
	}
	var slots []int64
	results := server.client.DoMulti(ctx, commands...)
	if results[0].Error() != nil {
		return
	}
	for i, result := range results[1:] {
		keys, err := result.AsInt64()
		if err != nil {
			return
		} else if keys > 0 {
			slots = append(slots, c.slots[i])
		}
	}
	server.slots = slots
}

func (c *copyWatch) close() {
	for _, server := range c.servers {
		if server.client != nil {
			server.client.Close()
		}
	}
}
