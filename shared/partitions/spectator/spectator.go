// Package spectator follows the routing table of a DataCluster whose driver is partitions.
package spectator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/denial"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/shared/partitions"
)

const (
	// lookupInterval bounds how long a missed announcement goes unnoticed.
	lookupInterval = 2 * time.Second
	retryInterval  = 200 * time.Millisecond
)

// Spectator has the latest routing table. While Handover is out of reach it keeps the last one. It is safe for concurrent use.
type Spectator struct {
	conn    *nats.Conn
	cluster partitions.Cluster
	stop    func()

	mu      sync.Mutex
	routing *partitions.Routing
	changed chan struct{}
}

// Watch returns once it has a first table, which it waits for until ctx ends. From then on it follows until Close.
func Watch(ctx context.Context, conn *nats.Conn, cluster partitions.Cluster) (*Spectator, error) {
	if err := cluster.Validate(); err != nil {
		return nil, err
	}
	s := &Spectator{conn: conn, cluster: cluster, routing: &partitions.Routing{}, changed: make(chan struct{})}
	// An announcement that cannot be read is as one that was missed.
	subscription, err := conn.Subscribe(cluster.RoutingSubject(), func(msg *nats.Msg) { _ = s.take(msg) })
	if err != nil {
		return nil, fmt.Errorf("subscribing to %s: %w", cluster.RoutingSubject(), err)
	}
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = func() {
		cancel()
		_ = subscription.Unsubscribe() // It fails only if the connection is gone, and the subscription with it.
	}
	for err = s.lookUp(ctx); err != nil; err = s.lookUp(ctx) {
		if errors.Is(err, denial.ErrDenied) || !pause(ctx, retryInterval) {
			s.stop()
			return nil, fmt.Errorf("no routing table for DataCluster %s/%s; check that it exists, and that the swap-coordinator runs: %w", cluster.Namespace, cluster.Name, err)
		}
	}
	go func() {
		for pause(following, lookupInterval) {
			_ = s.lookUp(following) // The last table is the best there is.
		}
	}()
	return s, nil
}

// Routing returns the latest table, which must not be changed.
func (s *Spectator) Routing() *partitions.Routing {
	routing, _ := s.Current()
	return routing
}

// Current returns the latest table, and a channel that is closed when there is a newer one.
func (s *Spectator) Current() (*partitions.Routing, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.routing, s.changed
}

// Close stops following. It leaves the connection open.
func (s *Spectator) Close() { s.stop() }

func (s *Spectator) lookUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookupInterval)
	defer cancel()
	question, err := envelope.SealPacked(s.cluster.LookupSubject(), "spectator", partitions.LookupType, partitions.Lookup{Revision: s.Routing().Revision})
	if err != nil {
		return err
	}
	answer, err := denial.Watch(ctx, s.conn, question.Subject, func(ctx context.Context) (*nats.Msg, error) {
		return s.conn.RequestMsgWithContext(ctx, question)
	})
	if err != nil || len(answer.Data) == 0 {
		return err
	}
	return s.take(answer)
}

func (s *Spectator) take(msg *nats.Msg) error {
	routing, err := envelope.OpenPacked[partitions.Routing](msg, partitions.RoutingType)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && routing.Revision > s.routing.Revision {
		close(s.changed)
		s.routing, s.changed = &routing, make(chan struct{})
	}
	return err
}

func pause(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
