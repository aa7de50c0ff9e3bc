package owner

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/ledger"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/bus"
)

var errDisowned = errors.New("this replica no longer serves the namespace")

// owner is one term of serving a namespace. It ends at the first write to the ledger that fails.
type owner struct {
	*Replica
	namespace string
	log       zerolog.Logger
	book      *ledger.Book

	jobs     chan job
	news     *news
	disowned chan struct{}
	disown   func()

	// Each of these queues holds names, and has workers that talk to the API server.
	podLives, podMarks, fleetReads, fleetReports *queue
	markRounds                                   *rounds
	reports                                      reports

	// Pod updates and reports stand aside while callers are queuing. A snapshot holds up every caller, so it waits while any are asking.
	queuing, asking rush
}

func newOwner(r *Replica, namespace string) *owner {
	o := &owner{
		Replica: r, namespace: namespace, log: r.env.Log.With().Str("namespace", namespace).Logger(), book: r.library.Book(namespace),
		jobs: make(chan job, maxBatch), news: newNews(), disowned: make(chan struct{}),
		podLives: newQueue(), podMarks: newQueue(), fleetReads: newQueue(), fleetReports: newQueue(),
		markRounds: newRounds(r.options.PodUpdateRate),
		queuing:    rush{gap: 50 * time.Millisecond, limit: time.Second}, asking: rush{gap: 250 * time.Millisecond, limit: 10 * time.Second},
	}
	o.disown = sync.OnceFunc(func() { close(o.disowned) })
	return o
}

func (o *owner) closeQueues() {
	for _, q := range []*queue{o.podLives, o.podMarks, o.fleetReads, o.fleetReports} {
		q.ShutDown()
	}
}

func (o *owner) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	ctx, cancel := context.WithCancel(o.log.WithContext(ctx))
	defer o.metrics.forget(o.namespace)
	defer helpers.Wait()
	defer o.closeQueues()
	defer cancel()

	writer, opening, err := o.book.Open(ctx, o.conn)
	if err != nil {
		return err
	}
	o.metrics.terms.Inc()
	o.log.Info().Int("servers", len(opening.Servers)).Bool("freshLedger", opening.Fresh).Msg("serving the namespace")
	p := o.load(opening)

	stopListening, err := o.listen(ctx, &helpers)
	if err != nil {
		return err
	}
	defer stopListening()
	o.podLives.work(ctx, &helpers, lifeWorkers, o.keepPod)
	o.podMarks.work(ctx, &helpers, markWorkers, o.markPod)
	o.fleetReads.work(ctx, &helpers, fleetWorkers, o.readFleet)
	o.fleetReports.work(ctx, &helpers, fleetWorkers, o.reportFleet)
	return o.serve(ctx, p, writer, &helpers)
}

// load makes the pool, and lists all that must be looked at. Facts that change meanwhile are in the news too.
func (o *owner) load(opening ledger.Opening) *pool.Pool {
	config := pool.Config{Ports: o.options.Ports, RepackAfter: o.options.RepackAfter, Random: rand.IntN, Receipt: o.book.Receipt}
	for name, server := range opening.Servers {
		o.news.addPod(name)
		o.fleetReads.Add(server.Fleet)
	}
	for _, row := range o.nodes.All() {
		o.news.addNode(row.Key.Name)
	}
	for _, row := range o.pods.In(o.namespace) {
		o.news.addPod(row.Key.Name)
	}
	for _, row := range o.fleets.In(o.namespace) {
		o.fleetReads.Add(row.Key.Name)
	}
	return pool.New(config, opening.Servers, o.env.Clock.Now())
}

// serve is the group commit. A batch is whatever arrived during the last write, and waits for more only after a crowd.
func (o *owner) serve(ctx context.Context, p *pool.Pool, writer *ledger.Writer, helpers *sync.WaitGroup) error {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	defer o.book.TellHeld()
	for expected := 0; ; {
		var first []job
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.disowned:
			return errDisowned
		case <-alarm.C:
		case <-o.news.arrived:
		case j := <-o.jobs:
			first = append(first, j)
		}
		p.Advance(o.env.Clock.Now())
		observed := o.observe(p)
		b := &batch{pool: p, clock: o.env.Clock, afterCrowd: expected > 0}
		for _, j := range first {
			b.decide(j)
		}
		alarm.Reset(fillLimit)
		b.fill(o.jobs, expected, alarm.C)
		o.noteCallers(b)
		reports, next := p.Tend()
		changes := p.Changes()

		written := make(chan outcome, 1)
		helpers.Go(func() {
			if b.finish(ctx, written) == nil {
				o.followUp(changes, observed)
			}
		})
		err := o.write(ctx, writer, b, changes)
		expected = b.expectedNext(len(o.jobs))
		written <- outcome{writer.Sequence(), err}
		if err != nil {
			return err
		}
		o.file(reports)
		now := o.env.Clock.Now()
		if busy := o.asking.remaining(now); busy == 0 {
			if err := writer.SnapshotIfDue(ctx); err != nil {
				return err
			}
		} else if next.IsZero() || next.Sub(now) > busy {
			next = now.Add(busy)
		}
		alarm.Stop()
		if next = b.successorDue(next, now); !next.IsZero() {
			alarm.Reset(next.Sub(o.env.Clock.Now()))
		}
	}
}

// write stores a batch, if there is a need. A crowd's sidecars are told once the crowd
// has gone, or during a later write: the cores are wanted for answers, and are idle only then.
func (o *owner) write(ctx context.Context, writer *ledger.Writer, b *batch, changes []events.ServerChange) error {
	if b.callers == 0 && len(changes) == 0 {
		o.book.TellHeld()
		return nil
	}
	started := time.Now()
	defer func() { o.metrics.wrote(len(changes), time.Since(started)) }()
	if b.isCrowd() || b.isCrowdsTail() {
		defer time.AfterFunc(slowWrite, o.book.TellHeld).Stop()
		if o.queuing.remaining(o.env.Clock.Now()) == 0 {
			return writer.AppendQuietly(ctx, changes, time.Nanosecond) // Lasting traffic gains nothing by more.
		}
		return writer.AppendQuietly(ctx, changes, tellAfter)
	}
	return writer.Append(ctx, changes)
}

func (o *owner) noteCallers(b *batch) {
	now := o.env.Clock.Now()
	if b.callers > 0 {
		o.asking.note(now)
	}
	if b.isCrowd() {
		o.queuing.note(now)
	}
}

// observe tells the pool of the facts that have changed, and returns the pods among them.
func (o *owner) observe(p *pool.Pool) []string {
	nodes, pods := o.news.take()
	for _, name := range nodes {
		p.ObserveNode(name, o.nodes.Get(bus.Key{Name: name}))
	}
	for _, name := range pods {
		p.ObservePod(name, o.pods.Get(o.key(name)))
	}
	return pods
}

// followUp queues what Kubernetes must be told of durable changes, and of pods that may have drifted.
func (o *owner) followUp(changes []events.ServerChange, observed []string) {
	for _, change := range changes {
		if change.Cause == events.CausePresumed {
			o.fleetReads.Add(change.Server.Fleet)
		}
		o.wakePod(change.Server.Name)
	}
	for _, name := range observed {
		o.wakePod(name)
	}
}

// ask has the pool decide something, and waits until that is durable. What decide sets may be read only if there is no error.
func (o *owner) ask(ctx context.Context, answers bool, decide func(*pool.Pool)) (uint64, error) {
	done := make(chan outcome, 1)
	select {
	case o.jobs <- job{decide: decide, answers: answers, done: func(sequence uint64, err error) { done <- outcome{sequence, err} }}:
	case <-ctx.Done():
		return 0, errDisowned
	}
	select {
	case r := <-done:
		return r.sequence, r.err
	case <-ctx.Done():
		return 0, errDisowned
	}
}

// inform is [owner.ask] for what a worker has found out.
func (o *owner) inform(ctx context.Context, decide func(*pool.Pool)) error {
	_, err := o.ask(ctx, false, decide)
	return err
}

func (o *owner) key(name string) bus.Key { return bus.Key{Namespace: o.namespace, Name: name} }
