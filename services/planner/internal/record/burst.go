package record

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
)

// Arrival is a request, and the trace that it came in.
type Arrival struct {
	Request     events.Request
	TraceParent string
}

// AcceptAll begins the records of several requests in their order, with one write: all of them, or none if any id is in use.
func (s *Store) AcceptAll(ctx context.Context, arrivals []Arrival) (err error) {
	s.Lull.Begin(s.clock.Now())
	records, entries, msgs := make([]*Record, len(arrivals)), make([]events.Progress, len(arrivals)), make([]*nats.Msg, len(arrivals))
	for i, a := range arrivals {
		records[i], entries[i] = acceptance(a.Request, "", "")
		if msgs[i], err = s.seal(envelope.InTrace(ctx, a.TraceParent), records[i], &entries[i]); err != nil {
			return err
		}
	}
	s.unseen.add(records)
	first, err := s.bus.BeginAll(ctx, msgs)
	for i, r := range records {
		if err != nil {
			s.unseen.remove(r.Key())
		} else {
			s.appended(ctx, r, entries[i], bus.Stored{Msg: msgs[i], Sequence: first + uint64(i)})
		}
	}
	return err
}

// Targets returns the target of each unfinished operation of a namespace. They are
// from the mirror, and from this planner's bursts that have yet to reach it.
func (s *Store) Targets(namespace string) []string {
	unseen := s.unseen.in(namespace) // First, as they move from there to the mirror.
	var targets []string
	for _, row := range s.Unfinished.In(namespace) {
		targets = append(targets, row.Value.Target)
		delete(unseen, row.Key)
	}
	for _, target := range unseen {
		targets = append(targets, target)
	}
	return targets
}

// unseen has the targets of operations that were accepted, and that the mirror has not shown yet.
type unseen struct {
	mu      sync.Mutex
	targets map[bus.Key]string
}

func (u *unseen) add(records []*Record) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.targets == nil {
		u.targets = map[bus.Key]string{}
	}
	for _, r := range records {
		u.targets[r.Key()] = r.Target
	}
}

func (u *unseen) remove(key bus.Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.targets, key)
}

func (u *unseen) clear() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.targets = nil
}

func (u *unseen) in(namespace string) map[bus.Key]string {
	u.mu.Lock()
	defer u.mu.Unlock()
	found := map[bus.Key]string{}
	for key, target := range u.targets {
		if key.Namespace == namespace {
			found[key] = target
		}
	}
	return found
}
