package simulation

import (
	"context"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
)

// These follow package service.
const (
	passTimeout = 45 * time.Second
	firstRetry  = 5 * time.Millisecond
	lastRetry   = 2 * time.Second
)

const restartDelay = time.Second

// replica is one process of a service. It takes no claims, so all replicas
// work on every key at once: safety must not depend on who holds one.
type replica struct {
	world   *world
	service service.Service
	name    string

	// asleepUntil is when a paused replica wakes, or a crashed one is started again.
	asleepUntil time.Time
	crashed     bool

	parts  *service.Parts
	feeds  []*feed
	queues []*queue
	tasks  []*task
	// background is nil but for the real watcher.
	background *background
	// serving is set once all feeds have caught up.
	serving bool
	// webhook names the configuration whose calls handler answers, if it has one.
	webhook string
	handler admission.Handler
}

func (r *replica) offer(a *agenda) {
	if !a.due(r.asleepUntil) {
		return
	}
	if r.parts == nil {
		a.add(r.start)
		return
	}
	if i := slices.IndexFunc(r.tasks, func(t *task) bool { return t.exclusive }); i >= 0 {
		r.tasks[i].offer(a)
		return
	}
	if r.background != nil {
		r.background.offer(a)
	}
	for _, f := range r.feeds {
		f.offer(a)
	}
	for _, t := range r.tasks {
		t.offer(a)
	}
	if r.serving = r.serving || !slices.ContainsFunc(r.feeds, func(f *feed) bool { return !f.caughtUp }); !r.serving {
		return
	}
	for _, inbox := range r.parts.Inboxes {
		r.world.bus.offerRequest(a, r, inbox)
	}
	for _, q := range r.queues {
		q.offer(a)
	}
}

func (r *replica) start() {
	parts, err := r.service.Assemble(service.Env{
		Bus: busClient{r.world.bus}, Kube: kubeClient{api: r.world.api, replica: r},
		Clock: clock.RealClock{}, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry(), OwnNamespace: ownNamespace,
		Order: r.world.shuffled,
	})
	if err != nil {
		r.world.fail(fmt.Errorf("starting %s: %w", r.name, err))
		return
	}
	parts.Responders = append(parts.Responders, wire.Status(r.service.Name()).Responder(func(context.Context, struct{}) (wire.ServiceStatus, error) {
		return wire.ServiceStatus{}, nil
	}))
	r.parts = &parts
	for _, loop := range parts.Loops {
		q := &queue{replica: r, loop: loop}
		loop.Queue, r.queues = q, append(r.queues, q)
	}
	for _, f := range parts.Feeds {
		r.feeds = append(r.feeds, &feed{Feed: f, bus: r.world.bus, restart: time.Now()})
	}
	r.startTasks()
}

// startTasks has the webhooks attached, which is all that is left of a task whose context has ended.
// The planner's only look after NATS.
func (r *replica) startTasks() {
	switch r.service.Name() {
	case wire.Planner:
		return
	case wire.Watcher:
		r.startBackground()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	for _, task := range r.parts.Tasks {
		if err := task(ctx, nil); err != nil {
			r.world.fail(fmt.Errorf("starting %s: %w", r.name, err))
		}
	}
}

// listens reports whether it takes questions. Of the allocators, only one that believes itself the owner does.
func (r *replica) listens() bool {
	return r.serving && (r.service.Name() != wire.Allocator || r.parts.Ready() == nil)
}

func (r *replica) worksOn(job, key string) bool {
	return slices.ContainsFunc(r.tasks, func(t *task) bool { return t.job == job && t.key == key })
}

// kill ends the process, and all that it had in memory.
func (r *replica) kill() {
	r.crashed = true
	if r.background != nil {
		r.background.stop()
		synctest.Wait()
	}
	for _, t := range r.tasks {
		t.stop()
	}
	*r = replica{world: r.world, service: r.service, name: r.name, asleepUntil: time.Now().Add(restartDelay)}
}

// queue is a loop's work queue.
type queue struct {
	replica *replica
	loop    *service.Loop
	items   []*item
}

type item struct {
	key  bus.Key
	busy bool
	// due is zero while nothing asks for another pass.
	due     time.Time
	backOff time.Duration
}

func (i *item) wake(after time.Duration) {
	if at := time.Now().Add(after); i.due.IsZero() || at.Before(i.due) {
		i.due = at
	}
}

func (q *queue) Add(key bus.Key) {
	i := slices.IndexFunc(q.items, func(i *item) bool { return i.key == key })
	if i < 0 {
		i, q.items = len(q.items), append(q.items, &item{key: key})
	}
	q.items[i].wake(0)
}

func (q *queue) offer(a *agenda) {
	for _, i := range q.items {
		if !i.busy && !i.due.IsZero() && a.due(i.due) {
			a.add(func() { q.pass(i) })
		}
	}
}

func (q *queue) pass(i *item) {
	i.due = time.Time{}
	if q.loop.Wanted != nil && !q.loop.Wanted(i.key) {
		if q.loop.Dropped != nil {
			q.loop.Dropped(i.key)
		}
		return
	}
	i.busy = true
	q.replica.spawn(q.loop.Name, i.key.Name, func(ctx context.Context) error {
		again, err := q.loop.Reconcile(ctx, i.key)
		if i.busy = false; err != nil {
			i.backOff = min(max(2*i.backOff, firstRetry), lastRetry)
			i.wake(i.backOff)
		} else if i.backOff = 0; again > 0 {
			i.wake(again)
		}
		return err
	}).resume()
}
