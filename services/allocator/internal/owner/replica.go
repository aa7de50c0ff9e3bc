// Package owner does the allocator's I/O: it claims namespaces, and for each that it
// owns it puts requests to the pool, commits the decisions, answers, and then brings Kubernetes into line.
package owner

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/ledger"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// claimCheck is how often an owner looks whether the namespace is still its own.
	claimCheck = time.Second
	// reopenDelay keeps an owner that cannot write from trying in a tight loop.
	reopenDelay = 250 * time.Millisecond
	// emptyTrimInterval is how often the ledgers that have no owner are trimmed.
	emptyTrimInterval = time.Minute
)

// Replica is one process of the allocator.
type Replica struct {
	env        service.Env
	options    Options
	addSidecar pods.AddSidecar
	metrics    *metrics

	fleets  *bus.Table[*v1alpha1.Fleet]
	pods    *bus.Table[*corev1.Pod]
	nodes   *bus.Table[*corev1.Node]
	library *ledger.Library

	// claims has a key for each namespace with game servers, and polled lists those that it is looking at already.
	claims *service.Loop
	polled sync.Map

	// conn and client are set before connected is closed.
	connected chan struct{}
	conn      *bus.Conn
	client    *events.Client

	terms  chan *owner
	mu     sync.RWMutex
	owners map[string]*owner
}

// NewReplica returns a replica that owns nothing yet.
func NewReplica(env service.Env, options Options) *Replica {
	r := &Replica{
		env: env, options: options, metrics: newMetrics(env.Metrics),
		fleets: facts.Fleets.Table(), nodes: facts.Nodes.Table(), pods: facts.GameServers(),
		connected: make(chan struct{}), terms: make(chan *owner), owners: map[string]*owner{},
	}
	r.library = ledger.NewLibrary(env.Clock, r.notice)
	r.claims = &service.Loop{Name: "namespace", Wanted: r.wanted, Reconcile: r.own, Dropped: r.disown}

	r.fleets.OnChange(func(key bus.Key, _ *v1alpha1.Fleet) {
		r.tell(key.Namespace, func(o *owner) { o.fleetReads.Add(key.Name) })
	})
	r.pods.OnChange(func(key bus.Key, _ *corev1.Pod) {
		r.tell(key.Namespace, func(o *owner) { o.news.addPod(key.Name) })
	})
	r.nodes.OnChange(func(key bus.Key, _ *corev1.Node) {
		r.mu.RLock()
		defer r.mu.RUnlock()
		for _, o := range r.owners {
			o.news.addNode(key.Name)
		}
	})
	return r
}

// UseSidecar says how a pod gets its sidecar. Call it before the parts run.
func (r *Replica) UseSidecar(add pods.AddSidecar) { r.addSidecar = add }

// Parts returns what there is to run.
func (r *Replica) Parts() service.Parts {
	return service.Parts{
		Feeds:      []bus.Feed{r.fleets, r.pods, r.nodes, facts.Freshness(r.env.Clock, r.env.Metrics)},
		Responders: []bus.Responder{wire.MayLeave(wire.Allocator).Responder(r.mayLeave), wire.WouldRelease.Responder(r.wouldRelease)},
		Loops:      []*service.Loop{r.claims},
		Tasks:      []func(context.Context, *bus.Conn) error{r.run},
	}
}

func (r *Replica) run(ctx context.Context, conn *bus.Conn) (err error) {
	if r.client, err = conn.Client(); err != nil {
		return err
	}
	r.conn = conn
	close(r.connected)

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { r.library.Follow(ctx, conn) })
	running.Go(func() { wait.UntilWithContext(ctx, r.trimEmpty, emptyTrimInterval) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case o := <-r.terms:
			running.Go(func() { r.serveTerm(ctx, o) })
		}
	}
}

func (r *Replica) trimEmpty(ctx context.Context) {
	if err := r.library.TrimEmpty(ctx, r.conn); err != nil && ctx.Err() == nil {
		r.env.Log.Warn().Err(err).Msg("cannot trim the ledger; will try again")
	}
}

func (r *Replica) serveTerm(ctx context.Context, o *owner) {
	switch err := o.run(ctx); {
	case ctx.Err() != nil:
	case errors.Is(err, errDisowned), errors.Is(err, bus.ErrConflict):
		o.log.Info().AnErr("cause", err).Msg("stopped serving the namespace")
	default:
		o.log.Warn().Err(err).Msg("cannot serve the namespace; will read the ledger and try again")
	}
	select {
	case <-ctx.Done():
	case <-time.After(reopenDelay):
	}
	r.mu.Lock()
	delete(r.owners, o.namespace)
	r.mu.Unlock()
	r.claims.Wake(claimKey(o.namespace))
}

func claimKey(namespace string) bus.Key { return bus.Key{Namespace: namespace, Name: "owner"} }

// notice has a namespace claimed, unless this replica owns it. Each of an owner's looks at its claim is a read from NATS.
func (r *Replica) notice(namespace string) {
	if _, polled := r.polled.Load(namespace); !polled || r.owner(namespace) == nil {
		r.claims.Wake(claimKey(namespace))
	}
}

func (r *Replica) tell(namespace string, news func(*owner)) {
	r.notice(namespace)
	if o := r.owner(namespace); o != nil {
		news(o)
	}
}

func (r *Replica) owner(namespace string) *owner {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.owners[namespace]
}

func (r *Replica) wanted(key bus.Key) bool {
	r.polled.Delete(key.Namespace) // First, so that a fact which arrives meanwhile is not missed.
	wanted := r.hasServers(key.Namespace)
	if wanted {
		r.polled.Store(key.Namespace, true)
	}
	return wanted
}

// hasServers reports whether a namespace has any, or a Fleet that could make some.
func (r *Replica) hasServers(namespace string) bool {
	return r.library.Book(namespace).HasServers() || len(r.fleets.In(namespace)) > 0 || len(r.pods.In(namespace)) > 0
}

// own runs while this replica has the claim. The claim only spares replicas from fencing each other out in turn.
func (r *Replica) own(ctx context.Context, key bus.Key) (time.Duration, error) {
	if r.owner(key.Namespace) == nil {
		o := newOwner(r, key.Namespace)
		r.mu.Lock()
		r.owners[key.Namespace] = o
		r.mu.Unlock()
		select {
		case r.terms <- o:
		case <-ctx.Done():
			r.mu.Lock()
			delete(r.owners, key.Namespace)
			r.mu.Unlock()
			o.closeQueues()
			return 0, ctx.Err()
		}
	}
	return claimCheck, r.library.Book(key.Namespace).Trim(ctx, r.conn)
}

func (r *Replica) disown(key bus.Key) {
	if o := r.owner(key.Namespace); o != nil {
		o.disown()
	}
}
