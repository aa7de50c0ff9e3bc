// Package permits grants operations and evictions leave to disrupt a pod, and takes it back when it has served (rule OneBudget).
//
// Every grant reads the ledger and Kubernetes, and is written by compare-and-set. So any
// replica can answer any question, and none waits for a mirror or for the sweeper to catch up.
package permits

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Office grants permits.
type Office struct {
	// Ledgers mirrors those that hold any permit.
	Ledgers *bus.Table[ledger.Ledger]

	env       service.Env
	surveyor  *survey.Surveyor
	heartbeat *facts.Heartbeat
	surveys   *bus.Table[*wire.Result]
	clusters  *bus.Table[*v1alpha1.DataCluster]
	metrics   metrics
}

// AddTo adds the answers to the planner's questions, and the loop that removes permits. An eviction's lasts for lifetime.
func AddTo(parts *service.Parts, env service.Env, known *facts.Workloads, heartbeat *facts.Heartbeat, surveyor *survey.Surveyor, lifetime time.Duration) *Office {
	o := &Office{Ledgers: ledger.Table(), env: env, surveyor: surveyor, heartbeat: heartbeat, surveys: wire.Results.Table(), clusters: known.DataClusters}
	o.metrics = newMetrics(env.Metrics, o.Ledgers)

	sweeping := &service.Loop{Name: "permits", Reconcile: (&sweeper{Office: o, known: known, lifetime: lifetime}).sweep}
	o.Ledgers.OnChange(func(key bus.Key, _ ledger.Ledger) { sweeping.Wake(key) })

	parts.Feeds = append(parts.Feeds, o.Ledgers, o.surveys)
	parts.Loops = append(parts.Loops, sweeping)
	parts.Responders = append(parts.Responders, wire.Permit.Responder(o.permit), wire.Evict.Responder(o.evict), wire.Afford.Responder(o.afford))
	return o
}

// application is a request for a permit.
type application struct {
	pod   *corev1.Pod
	rules survey.Rules
	// id is that of the permit, if one is written.
	id        string
	operation string
	leaving   []string
	tentative bool
	dryRun    bool
}

// take returns why the pod's budgets refuse, or else has written a permit for them all.
func (o *Office) take(ctx context.Context, a application) (*events.Blocker, error) {
	book, err := ledger.Read(ctx, o.env.Bus, a.pod.Namespace)
	if err != nil {
		return nil, err
	}
	return o.takeUnder(ctx, a, book, nil)
}

// takeUnder is take from a version of the ledger, and what was seen under it, if anything was.
func (o *Office) takeUnder(ctx context.Context, a application, book ledger.Ledger, seen *sight) (_ *events.Blocker, err error) {
	for {
		if seen == nil || seen.swept != book.Swept {
			if seen, err = o.look(ctx, a.pod.Namespace, a.rules, book); err != nil {
				return nil, err
			}
		}
		standing := book.Without(seen.void...).Permits
		permit, refusal := budget.Decide(seen.budgets, standing, budget.Request{UID: a.pod.UID, Operation: a.operation, Leaving: a.leaving})
		switch {
		case refusal != nil:
			return refusal, nil
		case len(permit.Domains) == 0:
			return podChanged(a.pod.Name), nil
		case a.dryRun, !permit.Eviction() && book.Holds(a.operation, a.pod.UID):
			return nil, nil
		}

		permit.ID, permit.Tentative = a.id, a.tentative
		switch err := ledger.Write(ctx, o.env.Bus, a.pod.Namespace, book.With(permit)); {
		case err == nil:
			o.metrics.count(permit)
			return nil, nil
		case errors.Is(err, ledger.ErrFull):
			return &events.Blocker{Reason: "LedgerFull", Rule: events.OneBudget, Message: err.Error(), Remedy: "wait for some of those pods to go"}, nil
		case !errors.Is(err, bus.ErrConflict):
			return nil, err
		}
		if book, err = ledger.Read(ctx, o.env.Bus, a.pod.Namespace); err != nil {
			return nil, err
		}
	}
}

// sight is what was read after a version of the ledger, or at most [survey.MaxAge] before. It serves until that is swept, so losing a race costs Kubernetes nothing.
type sight struct {
	swept   uint64
	budgets []budget.Budget
	// void are the permits of operations that have ended.
	void []string
}

func (o *Office) look(ctx context.Context, namespace string, rules survey.Rules, book ledger.Ledger) (*sight, error) {
	// Before the pods, so that whatever an operation did before it ended is seen.
	void, err := o.void(ctx, namespace, book.Permits)
	if err != nil {
		return nil, err
	}
	budgets, err := o.surveyor.Look(ctx, rules, book.Permits)
	return &sight{swept: book.Swept, budgets: budgets, void: void}, err
}

func (o *Office) void(ctx context.Context, namespace string, permits []ledger.Permit) (ids []string, _ error) {
	for _, permit := range slices.DeleteFunc(slices.Clone(permits), ledger.Permit.Eviction) {
		running, err := o.running(ctx, namespace, permit.Operation)
		if err != nil {
			return nil, err
		}
		if !running {
			ids = append(ids, permit.ID)
		}
	}
	return ids, nil
}

// running reports whether an operation has a record that is not known to have ended.
func (o *Office) running(ctx context.Context, namespace, operation string) (bool, error) {
	last, err := o.env.Bus.Last(ctx, events.ProgressSubject(namespace, operation))
	if err != nil || last.Msg == nil {
		return false, err
	}
	progress, unreadable := events.ReadProgress(last.Msg)
	return unreadable != nil || !progress.Kind.Ends(), nil
}

func podChanged(name string) *events.Blocker {
	return &events.Blocker{
		Reason: "PodChanged", Rule: events.LookBeforeDestroying,
		Message: fmt.Sprintf("pod %s was replaced or changed while its budgets were read", name), Remedy: "it is judged anew on the next try",
	}
}
