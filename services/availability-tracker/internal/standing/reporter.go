// Package standing keeps each budget's status: how its pods stand, and whether evictions are held to it.
package standing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// resync picks up what wakes no budget, such as a node's new label.
const resync = 10 * time.Second

// Enforcement knows in which namespaces evictions are checked.
type Enforcement interface {
	// Gap returns why they are not in this one, if so. Known is false until that has been looked into.
	Gap(namespace string) (gap *Gap, known bool)
	// OnChange adds a listener, before anything runs, that is told of a namespace whose gap may have changed.
	OnChange(func(namespace string))
}

type reporter struct {
	env         service.Env
	known       *facts.Workloads
	surveyor    *survey.Surveyor
	ledgers     *bus.Table[ledger.Ledger]
	enforcement Enforcement
	pacer       *pacer
}

// AddTo adds the loop that keeps the budgets' status.
func AddTo(parts *service.Parts, env service.Env, known *facts.Workloads, surveyor *survey.Surveyor, ledgers *bus.Table[ledger.Ledger], enforcement Enforcement) {
	r := &reporter{env: env, known: known, surveyor: surveyor, ledgers: ledgers, enforcement: enforcement, pacer: newPacer()}
	loop := &service.Loop{Name: "budgets", Reconcile: r.reconcile, Wanted: known.Budgets.Has, Dropped: r.pacer.forget}
	parts.Loops = append(parts.Loops, loop)

	wake := func(namespace string, concerned func(*v1alpha1.AvailabilityBudget) bool) {
		loop.WakeAll(known.Budgets.Where(namespace, concerned))
	}
	surveyor.OnChange(loop.Wake)
	enforcement.OnChange(func(namespace string) { wake(namespace, func(*v1alpha1.AvailabilityBudget) bool { return true }) })
	ledgers.OnChange(func(key bus.Key, book ledger.Ledger) {
		wake(key.Namespace, func(b *v1alpha1.AvailabilityBudget) bool {
			return len(b.Status.Permits) > 0 || slices.ContainsFunc(book.Permits, func(p ledger.Permit) bool { return p.Under(b.Name) })
		})
	})
	rescaled := func(namespace string, owner v1alpha1.Workload) {
		wake(namespace, func(b *v1alpha1.AvailabilityBudget) bool {
			return len(b.Status.Owners) == 0 || slices.Contains(b.Status.Owners, owner)
		})
	}
	onOwnerChange(known.Deployments, rescaled)
	onOwnerChange(known.ReplicaSets, rescaled)
	onOwnerChange(known.StatefulSets, rescaled)
	onOwnerChange(known.DaemonSets, rescaled)
}

func onOwnerChange[T any, P kube.Object[T]](owners *bus.Table[P], changed func(namespace string, owner v1alpha1.Workload)) {
	owners.OnChange(func(key bus.Key, owner P) { changed(key.Namespace, window.AsOwner(owner).Workload) })
}

func (r *reporter) reconcile(ctx context.Context, key bus.Key) (time.Duration, error) {
	given := r.known.Budgets.Get(key)
	gap, known := r.enforcement.Gap(key.Namespace)
	if given == nil || !known {
		return resync, nil
	}
	now := r.env.Clock.Now()
	if wait := r.pacer.rest(key, now, given.Generation != given.Status.ObservedGeneration); wait > 0 {
		return wait, nil
	}

	permits := r.ledgers.Get(ledger.Key(key.Namespace)).Permits
	after := given.DeepCopy()
	after.Status = statusOf(given, r.surveyor.Recall(given, permits).Tally(permits), gap, metav1.NewTime(now))
	if equality.Semantic.DeepEqual(after.Status, given.Status) {
		return resync, nil
	}
	if onlyCountsDiffer(given.Status, after.Status) {
		if wait := r.pacer.untilTurn(key, now); wait > 0 {
			return wait, nil
		}
	}
	r.pacer.wrote(key, now)
	err := r.env.Kube.Status().Patch(ctx, after, client.MergeFromWithOptions(given, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil {
		return 0, fmt.Errorf("writing the status: %w", err)
	}
	return resync, nil
}
