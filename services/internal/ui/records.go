package ui

import (
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/explain"
)

// keptEnded bounds what is held of a month's records. An older one is read when it is opened.
const keptEnded = 2000

// records holds every operation that has not ended, and the last that have.
type records struct {
	mu sync.Mutex
	// shown stays as it was while a new pass fills another.
	shown, filling *shelf
}

type shelf struct {
	byKey map[bus.Key]*record
	// ended is in the order of ending.
	ended      []bus.Key
	count      int
	unreadable int
}

type record struct {
	events.Operation
	// order is its place among the beginnings, which no clock could give (rule NoForeignClocks).
	order int
}

func (r *records) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.filling = &shelf{byKey: map[bus.Key]*record{}}
}

func (r *records) caughtUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shown = r.filling
}

func (r *records) apply(msg *nats.Msg) {
	p, err := events.ReadProgress(msg)
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.filling
	if err != nil {
		s.unreadable++
		return
	}
	key := bus.Key{Namespace: p.Namespace, Name: p.Operation}
	if s.byKey[key] == nil || p.Number == 1 {
		s.count++
		s.byKey[key] = &record{order: s.count}
	}
	if s.byKey[key].Apply(p); p.Kind.Ends() {
		s.ended = append(s.ended, key)
	}
	if len(s.ended) > keptEnded {
		// Its id may have been used again since, by one that has not ended.
		if oldest := s.ended[0]; s.byKey[oldest] != nil && s.byKey[oldest].Ended() {
			delete(s.byKey, oldest)
		}
		s.ended = s.ended[1:]
	}
}

// operationView is an operation in a list.
type operationView struct {
	explain.Explanation
	Target string `json:"target"`
	DryRun bool   `json:"dryRun,omitempty"`
	Order  int    `json:"order"`
	// Events changes with every event, and so tells a page to read the timeline again.
	Events int `json:"events"`
}

func viewOperation(op *events.Operation, order int) operationView {
	return operationView{Explanation: explain.Brief(op), Target: op.Target, DryRun: op.DryRun(), Order: order, Events: len(op.Events)}
}

// views also counts the events that could not be read.
func (r *records) views() (all map[string]operationView, unreadable int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shown == nil {
		return nil, 0
	}
	all = make(map[string]operationView, len(r.shown.byKey))
	for key, record := range r.shown.byKey {
		all[key.String()] = viewOperation(&record.Operation, record.order)
	}
	return all, r.shown.unreadable
}

// find returns a copy of an operation, or nil if it is not held.
func (r *records) find(key bus.Key) *events.Operation {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shown == nil || r.shown.byKey[key] == nil {
		return nil
	}
	op := r.shown.byKey[key].Operation
	op.Events, op.Children = slices.Clone(op.Events), slices.Clone(op.Children)
	return &op
}
