// Package shards shares the pods among the tracker's replicas.
//
// A claim costs a write, and every other replica watches it, so there is one for a fixed part of the pods rather than
// one for each. Within its share a replica works on many pods at once, however they are spread over namespaces.
package shards

import (
	"context"
	"hash/crc32"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/service"
)

const (
	count = 8
	// recheck is how soon a replica that was paused learns that it has lost a shard.
	recheck = 5 * time.Second
)

// Share is the pods that this replica works on. Like any claim it is no lock: for a moment two replicas may have a pod.
type Share struct {
	claims *service.Loop
	gained []func()
	shards [count]struct{ sought, held atomic.Bool }
}

// AddTo adds the loop that claims shards, and returns the share that it keeps.
func AddTo(parts *service.Parts) *Share {
	s := &Share{}
	s.claims = &service.Loop{
		Name:      "shard",
		Wanted:    func(bus.Key) bool { return true },
		Reconcile: s.hold,
		Dropped:   func(claim bus.Key) { s.shards[indexOf(claim)].held.Store(false) },
	}
	parts.Loops = append(parts.Loops, s.claims)
	return s
}

// OnGain adds a listener, before the loops run, that is told when the share has grown.
func (s *Share) OnGain(listener func()) { s.gained = append(s.gained, listener) }

// Has reports whether the pod is in the share.
func (s *Share) Has(pod bus.Key) bool { return s.shards[shardOf(pod)].held.Load() }

// IsEmpty reports whether this replica only stands by.
func (s *Share) IsEmpty() bool {
	for i := range s.shards {
		if s.shards[i].held.Load() {
			return false
		}
	}
	return true
}

// Wake wakes a loop for a pod in the share. For another it makes sure that this replica stands by for the pod's shard.
func (s *Share) Wake(loop *service.Loop, pod bus.Key) {
	switch index := shardOf(pod); {
	case s.shards[index].held.Load():
		loop.Wake(pod)
	case !s.shards[index].sought.Swap(true):
		s.claims.Wake(bus.Key{Namespace: "pods", Name: strconv.Itoa(index)})
	}
}

func (s *Share) hold(_ context.Context, claim bus.Key) (time.Duration, error) {
	if !s.shards[indexOf(claim)].held.Swap(true) {
		for _, listener := range s.gained {
			listener()
		}
	}
	return recheck, nil
}

func shardOf(pod bus.Key) int { return int(crc32.ChecksumIEEE([]byte(pod.String())) % count) }

func indexOf(claim bus.Key) int {
	index, _ := strconv.Atoi(claim.Name) // Wake wrote it.
	return index
}
