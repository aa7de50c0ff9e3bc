package allocatortest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/bus"
)

// job is something to be decided by the pool.
type job struct {
	decide func(*pool.Pool)
	// answers says that someone will act on the decision, so that even one that changes nothing is written.
	answers bool

	done bool
	err  error
}

func (r *replica) key(name string) bus.Key { return bus.Key{Namespace: r.Namespace, Name: name} }

func (r *replica) queue(j *job) {
	r.jobs = append(r.jobs, j)
	r.committing.Wake(bus.Key{})
}

// ask waits until the decision is durable.
func (r *replica) ask(ctx context.Context, answers bool, decide func(*pool.Pool)) error {
	j := &job{decide: decide, answers: answers}
	r.queue(j)
	if err := r.Wait(ctx, func() bool { return !j.done }); err != nil {
		return err
	}
	return j.err
}

func (r *replica) observePod(key bus.Key) {
	r.queue(&job{decide: func(p *pool.Pool) { p.ObservePod(key.Name, r.pods.Get(key)) }})
	r.keepingPods.Wake(key)
}

func (r *replica) observeNode(key bus.Key) {
	r.queue(&job{decide: func(p *pool.Pool) { p.ObserveNode(key.Name, r.nodes.Get(key)) }})
}

// commit decides all that waits, and writes it at once. Any error ends the term.
func (r *replica) commit(ctx context.Context, _ bus.Key) (again time.Duration, err error) {
	batch := r.jobs
	r.jobs = nil
	switch {
	case !r.claimed:
		r.pool, err = nil, errNoOwner
	case r.pool == nil:
		finish(batch, errNoOwner)
		return 0, r.open(ctx)
	default:
		if again, err = r.decide(ctx, batch); err != nil {
			r.pool = nil
		}
	}
	if finish(batch, err); !r.claimed {
		return 0, nil
	}
	return again, err
}

func finish(batch []*job, err error) {
	for _, j := range batch {
		j.done, j.err = true, err
	}
}

func (r *replica) open(ctx context.Context) error {
	writer, opening, err := r.book.Open(ctx, r.env.Bus)
	if err != nil {
		return err
	}
	r.writer, r.pool = writer, pool.New(pool.Config{Random: r.random.IntN, Receipt: r.book.Receipt}, opening.Servers, r.env.Clock.Now())
	for _, row := range r.nodes.All() {
		r.observeNode(row.Key)
	}
	for _, name := range slices.Sorted(maps.Keys(opening.Servers)) {
		r.observePod(r.key(name))
		r.readingFleets.Wake(r.key(opening.Servers[name].Fleet))
	}
	for _, row := range r.pods.In(r.Namespace) {
		r.observePod(row.Key)
	}
	for _, row := range r.fleets.In(r.Namespace) {
		r.readingFleets.Wake(row.Key)
	}
	return nil
}

func (r *replica) decide(ctx context.Context, batch []*job) (time.Duration, error) {
	r.pool.Advance(r.env.Clock.Now())
	for _, j := range batch {
		j.decide(r.pool)
	}
	_, next := r.pool.Tend()
	changes := r.pool.Changes()
	if len(changes) > 0 || slices.ContainsFunc(batch, func(j *job) bool { return j.answers }) {
		if err := r.writer.Append(ctx, changes); err != nil {
			return 0, err
		}
	}
	for _, change := range slices.SortedFunc(slices.Values(changes), byName) {
		if r.keepingPods.Wake(r.key(change.Server.Name)); change.Cause == events.CausePresumed {
			r.readingFleets.Wake(r.key(change.Server.Fleet))
		}
	}
	if next.IsZero() {
		return 0, nil
	}
	return max(next.Sub(r.env.Clock.Now()), time.Millisecond), nil
}

func byName(a, b events.ServerChange) int { return cmp.Compare(a.Server.Name, b.Server.Name) }
