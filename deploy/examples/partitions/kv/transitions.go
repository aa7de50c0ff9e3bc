package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/shared/partitions/participant"
)

// Stored implements [participant.Application].
func (m *member) Stored() (stored []participant.Stored, _ error) {
	for p, s := range m.all() {
		stored = append(stored, participant.Stored{Partition: p, Epoch: s.finished})
	}
	return stored, nil
}

// Transition implements [participant.Application].
func (m *member) Transition(ctx context.Context, t participant.Transition) error {
	log.Printf("%s: %s to %s in epoch %d", t.Partition, t.From, t.To, t.Epoch)
	s, err := m.open(t.Partition)
	if err != nil {
		return err
	}
	switch t.To {
	case partitions.Leader:
		return s.lead(t)
	case partitions.Standby:
		return m.follow(ctx, s, t)
	case partitions.Offline:
		s.stepDown(partitions.Offline, 0)
		return nil
	case partitions.Dropped:
		s.stepDown(partitions.Offline, 0)
		m.mu.Lock()
		delete(m.shards, t.Partition)
		m.mu.Unlock()
		return s.remove()
	}
	return fmt.Errorf("this store has no state %s: give resource %s the state model LeaderStandby", t.To, t.Partition.Resource)
}

func (s *shard) lead(t participant.Transition) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == partitions.Leader && s.epoch == t.Epoch {
		return nil // It must not forget the standbys that have caught up.
	}
	if err := s.add(entry{Epoch: t.Epoch}); err != nil {
		return err
	}
	s.state, s.epoch, s.standbys, s.unconfirmed = partitions.Leader, t.Epoch, map[string]string{}, map[string]bool{}
	for _, standby := range t.Peers {
		s.standbys[standby.Name] = standby.Address
	}
	// It may have writes that an earlier leader sent to it alone.
	for key := range s.latest {
		s.unconfirmed[key] = true
	}
	return nil
}

// stepDown stops leading, and raises the epoch. A replica that is being built stays offline until it is whole.
func (s *shard) stepDown(state partitions.State, epoch uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state != partitions.Offline {
		s.state = state
	}
	s.epoch, s.standbys = max(s.epoch, epoch), nil
}

func (m *member) follow(ctx context.Context, s *shard, t participant.Transition) error {
	s.stepDown(partitions.Standby, t.Epoch)
	var entries []entry
	for delay := 5 * time.Millisecond; len(t.Peers) > 0; delay = min(2*delay, time.Second) {
		var err error
		if entries, err = m.copyFrom(ctx, t.Peers[0], t); err == nil {
			break
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay): // The leader may not have its orders yet.
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.add(append(entries, entry{Epoch: t.Epoch})...); err != nil {
		return err
	}
	s.state = partitions.Standby
	return nil
}
