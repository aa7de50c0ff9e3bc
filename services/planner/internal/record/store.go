package record

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/service"
)

// ErrUnreadable means that a record is damaged or of a later format, so that trying again will not help.
var ErrUnreadable = errors.New("the record cannot be read")

// Store is a planner's access to the records.
type Store struct {
	// Unfinished mirrors the latest event of each operation that has not ended.
	Unfinished *bus.Table[events.Progress]
	// Lull begins with a burst of requests, at any planner, so that accepting its rest does not queue behind the first steps.
	Lull *service.Lull

	bus     bus.Store
	clock   clock.PassiveClock
	metrics metrics
	// read holds the unfinished records that were read, so that only new events are fetched.
	read   sync.Map // of bus.Key to *Record
	unseen unseen
	// crowding is nil until it has been measured.
	crowding atomic.Pointer[map[string]bool]
}

// NewStore returns a store. It is a [bus.Feed], and must be fed.
func NewStore(store bus.Store, clock clock.PassiveClock, metrics prometheus.Registerer) *Store {
	s := &Store{bus: store, clock: clock, Lull: &service.Lull{Length: 200 * time.Millisecond, Every: time.Second}}
	s.Unfinished = bus.NewTable(events.ProgressSubject(events.Any, events.Any), func(msg *nats.Msg) (bus.Key, events.Progress, bool, error) {
		p, err := events.ReadProgress(msg)
		return bus.Key{Namespace: p.Namespace, Name: p.Operation}, p, !p.Kind.Ends(), err
	})
	s.Unfinished.OnChange(func(key bus.Key, _ events.Progress) {
		s.unseen.remove(key)
		if !s.Unfinished.Has(key) {
			s.read.Delete(key)
		}
	})
	s.metrics = newMetrics(metrics, s.Unfinished, clock)
	for _, verb := range append(events.Verbs(), events.VerbRollout) {
		s.metrics.expect(verb)
	}
	return s
}

// Filter implements [bus.Feed].
func (s *Store) Filter() string { return s.Unfinished.Filter() }

// Start implements [bus.Feed]. The stream may be a new one, whose sequences mean something else.
func (s *Store) Start() {
	s.read.Clear()
	s.unseen.clear()
	s.Unfinished.Start()
}

// Apply implements [bus.Feed].
func (s *Store) Apply(stored bus.Stored) error {
	if stored.InBatch() {
		s.Lull.Begin(s.clock.Now())
	}
	return s.Unfinished.Apply(stored)
}

// CaughtUp implements [bus.Feed].
func (s *Store) CaughtUp() { s.Unfinished.CaughtUp() }

// Load reads a record from the stream's leader.
func (s *Store) Load(ctx context.Context, key bus.Key) (*Record, error) {
	subject := events.ProgressSubject(key.Namespace, key.Name)
	r := &Record{Operation: events.Operation{Namespace: key.Namespace, ID: key.Name}}
	last, err := s.bus.Last(ctx, subject)
	if err != nil || last.Msg == nil {
		return r, err
	}
	if known, found := s.read.Load(key); found && s.stillStored(ctx, known.(*Record), last) {
		r = known.(*Record).clone()
	}
	for r.last < last.Sequence {
		next, err := s.bus.Next(ctx, subject, r.last)
		if err != nil {
			return nil, err
		}
		if next.Msg == nil {
			return nil, fmt.Errorf("the record of %s was removed while it was read", key)
		}
		p, err := events.ReadProgress(next.Msg)
		if err != nil {
			return nil, fmt.Errorf("%s: %w: %w", key, ErrUnreadable, err)
		}
		if p.Number != len(r.Events)+1 {
			s.read.Delete(key)
			return nil, fmt.Errorf("%s: %w: it lacks event %d", key, ErrUnreadable, len(r.Events)+1)
		}
		s.fold(r, p, next)
	}
	s.remember(r)
	return r, nil
}

// stillStored reports whether a record that was read earlier is the start of the one that ends with last.
// Sequences alone cannot tell: a stream that was lost and made again uses them again.
func (s *Store) stillStored(ctx context.Context, known *Record, last bus.Stored) bool {
	stored := last
	if known.last < last.Sequence {
		stored, _ = s.bus.Next(ctx, last.Msg.Subject, known.last-1) // After an error it is all read again.
	}
	return stored.Sequence == known.last && bytes.Equal(stored.Msg.Data, known.lastData)
}

func (s *Store) fold(r *Record, p events.Progress, stored bus.Stored) {
	if !r.Exists() {
		r.Order, r.FirstSeen = stored.Sequence, s.clock.Now()
	}
	r.Apply(p)
	r.last, r.lastData, r.Seen = stored.Sequence, stored.Msg.Data, s.clock.Now()
	r.seen = append(r.seen, r.Seen)
}

func (s *Store) remember(r *Record) {
	if r.Unfinished() {
		s.read.Store(r.Key(), r.clone())
	} else {
		s.read.Delete(r.Key())
	}
}
