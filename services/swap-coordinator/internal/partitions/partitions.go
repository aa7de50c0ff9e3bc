// Package partitions runs a controller for each DataCluster whose driver is partitions. It is the shell around package control.
package partitions

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
)

// claimInterval is how often a replica makes sure that a cluster is still its own, and its conductor running.
const claimInterval = time.Second

// host keeps a conductor running for each cluster that this replica has claimed.
type host struct {
	env     service.Env
	known   *facts.Mirror
	nodes   *bus.Table[*corev1.Node]
	metrics metrics
	loop    *service.Loop

	mu      sync.Mutex
	launch  func(bus.Key) *conductor // nil unless the service runs
	running map[bus.Key]*conductor
}

// AddTo adds the controllers to a service that feeds the given mirrors.
func AddTo(parts *service.Parts, env service.Env, known *facts.Mirror, nodes *bus.Table[*corev1.Node]) {
	h := &host{env: env, known: known, nodes: nodes, metrics: newMetrics(env.Metrics), running: map[bus.Key]*conductor{}}
	h.loop = &service.Loop{Name: "partitions", Wanted: h.wanted, Reconcile: h.keepRunning, Dropped: h.drop}
	known.OnClusterChange(h.changed)
	parts.Loops = append(parts.Loops, h.loop)
	parts.Tasks = append(parts.Tasks, h.serve)
}

func (h *host) wanted(key bus.Key) bool {
	cluster := h.known.DataClusters.Get(key)
	return cluster != nil && cluster.Spec.Driver.Partitions != nil
}

func (h *host) changed(key bus.Key) {
	h.mu.Lock()
	c := h.running[key]
	h.mu.Unlock()
	if c != nil {
		c.wake()
	}
	if wanted := h.wanted(key); wanted == (c == nil) {
		h.loop.Wake(key)
	}
}

// serve lends the connection to conductors, which outlast the passes of the loop that start them.
func (h *host) serve(ctx context.Context, conn *bus.Conn) error {
	var conductors sync.WaitGroup
	h.mu.Lock()
	h.launch = func(key bus.Key) *conductor {
		conducting, stop := context.WithCancel(ctx)
		c := newConductor(h, conn, key, stop)
		conductors.Go(func() {
			if err := c.run(conducting); conducting.Err() == nil {
				c.log.Warn().Err(err).Msg("stopped controlling partitions")
			}
			stop()
			h.metrics.forget(key)
			c.retire(ctx)
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.running, key)
		})
		return c
	}
	h.mu.Unlock()

	<-ctx.Done()
	h.mu.Lock()
	h.launch = nil
	h.mu.Unlock()
	conductors.Wait()
	return nil
}

func (h *host) keepRunning(_ context.Context, key bus.Key) (time.Duration, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.launch == nil {
		return 0, errors.New("the service is starting or stopping")
	}
	if h.running[key] == nil {
		h.running[key] = h.launch(key)
	}
	return claimInterval, nil
}

func (h *host) drop(key bus.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.running[key]; c != nil {
		c.stop()
	}
}
