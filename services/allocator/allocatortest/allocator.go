// Package allocatortest is the allocator as the simulation runs it. It is no part of the binary, and of no use outside this module.
//
// The pool, the ledger and its fence, the pods' blueprints and the claims are the product's. This package stands in for
// package owner, whose goroutines and timers no seed can order: it takes the same steps, as passes of loops.
package allocatortest

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/ledger"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Allocator serves one namespace.
type Allocator struct {
	Namespace string
	// Wait lets others move for as long as blocked says, or until ctx ends.
	Wait func(ctx context.Context, blocked func() bool) error
}

func (Allocator) Name() string            { return wire.Allocator }
func (Allocator) Summary() string         { return "Keep fleets of game servers, one move at a time" }
func (Allocator) AddFlags(*pflag.FlagSet) {}

var errNoOwner = errors.New("this replica does not serve the namespace")

type replica struct {
	Allocator
	env    service.Env
	claims *bus.Claims
	book   *ledger.Book
	random *mathrand.Rand

	fleets *bus.Table[*v1alpha1.Fleet]
	pods   *bus.Table[*corev1.Pod]
	nodes  *bus.Table[*corev1.Node]

	committing, keepingPods, readingFleets *service.Loop

	claimed bool
	// pool and writer are nil between two terms.
	pool   *pool.Pool
	writer *ledger.Writer
	jobs   []*job
}

// Assemble implements [service.Service]. A replica is ready only while it has the claim, and so would be listening.
func (a Allocator) Assemble(env service.Env) (service.Parts, error) {
	var seed [32]byte
	rand.Read(seed[:])
	r := &replica{
		Allocator: a, env: env, claims: bus.NewClaims(env.Bus, wire.Allocator), random: mathrand.New(mathrand.NewChaCha8(seed)),
		book:   ledger.NewLibrary(env.Clock, func(string) {}).Book(a.Namespace),
		fleets: facts.Fleets.Table(), pods: facts.GameServers(), nodes: facts.Nodes.Table(),
	}
	claiming := &service.Loop{Name: "namespace", Reconcile: r.claim}
	r.committing = &service.Loop{Name: "pool", Reconcile: r.commit}
	r.keepingPods = &service.Loop{Name: "server", Reconcile: r.keepPod}
	r.readingFleets = &service.Loop{Name: "fleet", Reconcile: r.readFleet}
	r.fleets.OnChange(func(key bus.Key, _ *v1alpha1.Fleet) { r.readingFleets.Wake(key) })
	r.pods.OnChange(func(key bus.Key, _ *corev1.Pod) { r.observePod(key) })
	r.nodes.OnChange(func(key bus.Key, _ *corev1.Node) {
		claiming.Wake(bus.Key{})
		r.observeNode(key)
	})
	return service.Parts{
		Feeds: []bus.Feed{r.fleets, r.pods, r.nodes},
		Loops: []*service.Loop{claiming, r.committing, r.keepingPods, r.readingFleets},
		Responders: []bus.Responder{
			r.claims.Responder(), {Subject: events.AllocateSubject(a.Namespace), Answer: r.allocate}, wire.CallOwner(a.Namespace).Responder(r.call),
			wire.MayLeave(wire.Allocator).Responder(r.release), wire.WouldRelease.Responder(r.wouldRelease),
		},
		Ready: func() error {
			if !r.claimed {
				return errNoOwner
			}
			return nil
		},
	}, nil
}

func (r *replica) claim(ctx context.Context, _ bus.Key) (time.Duration, error) {
	mine, err := r.claims.Hold(ctx, "namespace."+r.Namespace+".owner")
	if err == nil && mine != r.claimed {
		r.claimed = mine
		r.committing.Wake(bus.Key{})
	}
	return time.Second, err
}

func (r *replica) allocate(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	read, err := events.ReadAllocationRequest(msg)
	if err != nil {
		return nil, err
	}
	var answer events.Allocation
	request := pool.NewRequest(read, r.env.Clock.Now())
	if err := r.ask(ctx, true, func(p *pool.Pool) { answer = p.Allocate(request) }); err != nil {
		return nil, err
	}
	return answer.Reply(msg.Reply)
}

func (r *replica) call(ctx context.Context, call wire.ServerCall) (answer wire.ServerAnswer, _ error) {
	err := r.ask(ctx, true, func(p *pool.Pool) { answer.Server, answer.Refusal = p.Call(call) })
	return answer, err
}

func (r *replica) release(ctx context.Context, pod wire.PodRef) (consent wire.Consent, _ error) {
	err := r.ask(ctx, true, func(p *pool.Pool) { consent = p.Release(pod) })
	return consent, err
}

func (r *replica) wouldRelease(_ context.Context, pod wire.PodRef) (wire.Consent, error) {
	return pool.ConsentFor(pod.Name, r.book.View(pod).Server), nil
}
