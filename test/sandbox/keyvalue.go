package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/shared/partitions/spectator"
	"github.com/handover-dev/handover/test/internal/wait"
)

// As in the example partitions.
const (
	keyValueCluster  = "kv"
	keyValueResource = "keys"
	keyValuePort     = "8080"
)

// KeyValue is the example partitions under a live writer, with a checker that watches until the test ends.
type KeyValue struct {
	Namespace string

	sandbox *Sandbox
	routes  *spectator.Spectator
	client  *http.Client
	outage  atomic.Bool

	mu           sync.Mutex
	acknowledged []string
	violations   []string
	looks        int
}

// KeyValue starts the example. On real nodes it runs in Demo, the one namespace that has a user on the bus.
func (s *Sandbox) KeyValue(t testing.TB, edits ...Edit) *KeyValue {
	t.Helper()
	kv := &KeyValue{Namespace: Demo, sandbox: s, client: &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DialContext: s.Dial, MaxIdleConnsPerHost: 16}}}
	starting, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if s.NATSCert == "" {
		kv.Namespace = s.Example(t, "partitions", edits...)
	} else {
		require.NoError(t, s.ApplyExample(starting, Demo, "partitions", edits...))
	}
	var err error
	kv.routes, err = spectator.Watch(starting, s.Bus(t), partitions.Cluster{Namespace: kv.Namespace, Name: keyValueCluster})
	require.NoError(t, err)

	spec := s.DataCluster(t, kv.Namespace, keyValueCluster).Spec.Driver.Partitions.Resources[0]
	checker := &keyValueChecker{KeyValue: kv, partitions: int(spec.Partitions), replicas: int(spec.Replicas)}
	var running sync.WaitGroup
	running.Go(func() { repeat(t.Context(), 20*time.Millisecond, kv.write) })
	running.Go(func() { repeat(t.Context(), 50*time.Millisecond, checker.look) })
	t.Cleanup(func() {
		running.Wait()
		kv.routes.Close()
		kv.client.CloseIdleConnections()
		require.Empty(t, kv.violations)
	})
	kv.awaitProgress(t, 50)
	return kv
}

// AllowOutage has the checker count, from now on, a copy that is offline but still on its volume.
func (kv *KeyValue) AllowOutage() { kv.outage.Store(true) }

func repeat(ctx context.Context, interval time.Duration, do func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ; ctx.Err() == nil; <-ticker.C {
		do(ctx)
	}
}

// write stores a new key, whose value is its name.
func (kv *KeyValue) write(ctx context.Context) {
	key := fmt.Sprintf("key-%x", rand.Uint64())
	if status, _, err := kv.call(ctx, http.MethodPut, key); err == nil && status == http.StatusNoContent {
		kv.mu.Lock()
		defer kv.mu.Unlock()
		kv.acknowledged = append(kv.acknowledged, key)
	}
}

// call goes to any member that the routing table has for the key, so that one which is listed too early is sure to notice.
func (kv *KeyValue) call(ctx context.Context, method, key string) (status int, body string, _ error) {
	routing := kv.routes.Routing()
	p, _ := routing.PartitionOf(keyValueResource, key)
	replicas := routing.Replicas(p)
	if len(replicas) == 0 {
		return 0, "", fmt.Errorf("%s has no route", p)
	}
	return kv.request(ctx, method, replicas[rand.IntN(len(replicas))].Address, "/keys/"+key, key)
}

func (kv *KeyValue) request(ctx context.Context, method, address, path, content string) (status int, body string, _ error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, strings.NewReader(content))
	if err != nil {
		return 0, "", err
	}
	response, err := kv.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, string(answer), err
}

// awaitProgress waits for that many more writes, and for the checker to look again.
func (kv *KeyValue) awaitProgress(t testing.TB, writes int) {
	t.Helper()
	progress := func() (written, looks int) {
		kv.mu.Lock()
		defer kv.mu.Unlock()
		return len(kv.acknowledged), kv.looks
	}
	writtenBefore, looksBefore := progress()
	Eventually(t, "the writer and the checker", func(context.Context) error {
		if written, looks := progress(); written < writtenBefore+writes || looks < looksBefore+2 {
			return fmt.Errorf("%d more writes were acknowledged, and the checker looked %d more times", written-writtenBefore, looks-looksBefore)
		}
		return nil
	})
}

// Verify requires that writes go on, that the checker has found nothing, and that every acknowledged write can be read.
func (kv *KeyValue) Verify(t testing.TB) {
	t.Helper()
	kv.awaitProgress(t, 10)
	kv.mu.Lock()
	keys, violations := kv.acknowledged, kv.violations
	kv.violations = nil
	kv.mu.Unlock()
	require.Empty(t, violations)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var reading errgroup.Group
	reading.SetLimit(8)
	for _, key := range keys {
		reading.Go(func() error { return kv.readBack(ctx, key) })
	}
	require.NoError(t, reading.Wait())
	t.Logf("all %d acknowledged writes are there", len(keys))
}

// readBack waits for a leader's answer, which is final.
func (kv *KeyValue) readBack(ctx context.Context, key string) error {
	var value string
	err := wait.For(ctx, "a leader's answer for "+key, func(ctx context.Context) (err error) {
		var status int
		if status, value, err = kv.call(ctx, http.MethodGet, key); status == http.StatusServiceUnavailable {
			return errors.New(value)
		}
		return err
	})
	if err == nil && value != key {
		return fmt.Errorf("the acknowledged write of %s is lost: %s", key, value)
	}
	return err
}

// Holdings asks a member which partitions it has anything of, in order.
func (kv *KeyValue) Holdings(t testing.TB, pod string) (held []partitions.Partition) {
	t.Helper()
	Eventually(t, "the status of "+pod, func(ctx context.Context) error {
		ip, err := kv.sandbox.PodIP(ctx, kv.Namespace, pod)
		if err != nil {
			return err
		}
		status, err := kv.status(ctx, pod, net.JoinHostPort(ip, keyValuePort))
		held = slices.SortedFunc(maps.Keys(status.Replicas), partitions.Partition.Compare)
		return err
	})
	return held
}
