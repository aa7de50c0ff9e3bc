package streamload

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/sandbox"
)

const (
	sweepInterval = 100 * time.Millisecond
	// lagSweeps is how far behind a copy may be, in sweeps, and still count.
	lagSweeps = 10
)

// copies is what one server has: each stream's last sequence, and a 0 for its consumer.
type copies map[string]uint64

// Watcher keeps asking each server what it has on its own disk. It fails the test if a stream or its
// consumer is ever on fewer servers than it has replicas, or if messages that were on that many no longer are.
type Watcher struct {
	sandbox   *sandbox.Sandbox
	namespace string
	client    *http.Client

	mu sync.Mutex
	// last is each pod's latest report, which stands while the pod does not answer.
	last   map[types.UID]copies
	names  map[types.UID]string
	killed []string
	// replicated has, for each sweep, the last sequence of each stream that had all its copies.
	replicated []copies
	flaw       error
}

// Watch watches the namespace's example, which must be filled, until the test ends.
func Watch(t testing.TB, s *sandbox.Sandbox, namespace string) *Watcher {
	w := &Watcher{sandbox: s, namespace: namespace, client: s.HTTP(), last: map[types.UID]copies{}, names: map[types.UID]string{}}
	sandbox.Eventually(t, "every copy to be in place", w.sweep)
	var watching sync.WaitGroup
	watching.Go(func() {
		ticker := time.NewTicker(sweepInterval)
		defer ticker.Stop()
		for ; t.Context().Err() == nil && w.flaw == nil; <-ticker.C {
			if err := w.sweep(t.Context()); t.Context().Err() == nil {
				w.flaw = err
			}
		}
	})
	t.Cleanup(func() {
		watching.Wait()
		require.NoError(t, w.flaw)
		require.Greater(t, len(w.replicated), lagSweeps, "the watcher saw too little")
	})
	return w
}

// Killed says that the test is about to take a pod away, so its copies are no loss of Handover's.
func (w *Watcher) Killed(pod string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for uid, name := range w.names {
		if name == pod {
			w.killed = append(w.killed, string(uid))
		}
	}
}

// sweep asks everyone twice. A move's old copy may go between two questions, and then the new one shows in the second round.
func (w *Watcher) sweep(ctx context.Context) error {
	seen := map[types.UID]copies{}
	for range 2 {
		if w.ask(ctx) != nil {
			return nil // The API server is no part of what is watched.
		}
		for uid, has := range w.last {
			if seen[uid] == nil {
				seen[uid] = copies{}
			}
			maps.Copy(seen[uid], has)
		}
	}

	var floor copies
	if n := len(w.replicated); n > 0 {
		floor = w.replicated[max(0, n-lagSweeps)]
	}
	replicated := copies{}
	for _, stream := range Streams {
		for _, name := range []string{stream.Name, stream.Name + "/" + consumer} {
			var sequences []uint64
			var holders []string
			for uid, has := range seen {
				if sequence, ok := has[name]; ok {
					holders = append(holders, fmt.Sprintf("%s at %d", w.names[uid], sequence))
					if sequence >= floor[name] {
						sequences = append(sequences, sequence)
					}
				}
			}
			if len(sequences) < stream.Replicas {
				return fmt.Errorf("at %s, fewer than %d servers had %s up to sequence %d: %q",
					time.Now().Format("15:04:05.000"), stream.Replicas, name, floor[name], holders)
			}
			slices.Sort(sequences)
			replicated[name] = sequences[len(sequences)-stream.Replicas]
		}
	}
	w.replicated = append(w.replicated, replicated)
	return nil
}

func (w *Watcher) ask(ctx context.Context) error {
	var pods corev1.PodList
	if err := w.sandbox.Client.List(ctx, &pods, client.InNamespace(w.namespace), client.MatchingLabels{"app": "store"}); err != nil {
		return err
	}
	var asking sync.WaitGroup
	for _, pod := range pods.Items {
		asking.Go(func() {
			if has, ok := w.read(ctx, pod.Status.PodIP); ok {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.last[pod.UID], w.names[pod.UID] = has, pod.Name
			}
		})
	}
	asking.Wait()

	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.last, func(uid types.UID, _ copies) bool {
		return !slices.Contains(w.killed, string(uid)) && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.UID == uid })
	})
	return nil
}

// read returns false for a server that does not answer, or has yet to open its streams.
func (w *Watcher) read(ctx context.Context, ip string) (copies, bool) {
	if ip == "" {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, attempt)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(ip, "8222")+"/jsz?consumers=true", nil)
	if err != nil {
		return nil, false
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, false
	}
	defer response.Body.Close()
	var state server.JSInfo
	if json.NewDecoder(response.Body).Decode(&state) != nil || state.Meta == nil {
		return nil, false
	}
	has := copies{}
	for _, account := range state.AccountDetails {
		for _, stream := range account.Streams {
			has[stream.Name] = stream.State.LastSeq
			for _, reader := range stream.Consumer {
				has[stream.Name+"/"+reader.Name] = 0
			}
		}
	}
	return has, true
}

// Holds returns the streams that the named pod had when it last answered.
func (w *Watcher) Holds(pod string) (streams []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for uid, has := range w.last {
		for _, stream := range Streams {
			if _, ok := has[stream.Name]; ok && w.names[uid] == pod {
				streams = append(streams, stream.Name)
			}
		}
	}
	return streams
}
