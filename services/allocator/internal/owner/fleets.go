package owner

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	fleetWorkers = 2
	// reportInterval spaces the writes to one Fleet's status.
	reportInterval = 500 * time.Millisecond
)

// readFleet reads live, because a template can hold secrets and so is in no fact.
func (o *owner) readFleet(ctx context.Context, name string) (time.Duration, error) {
	fleet, err := kube.Find[v1alpha1.Fleet](ctx, o.env.Kube, o.key(name))
	if err != nil {
		return 0, err
	}
	var blueprint *pods.Blueprint
	if fleet != nil {
		blueprint = pods.NewBlueprint(fleet)
		if slices.Contains(o.env.Exempt(), o.namespace) {
			blueprint.Flaw = fmt.Errorf("no eviction is checked in namespace %s, so sessions would not be safe: move the Fleet to another", o.namespace)
		}
	}
	// Facts come again after the bus was lost. The write has even an idle owner notice if the ledger went with it.
	_, err = o.ask(ctx, true, func(p *pool.Pool) { p.ObserveFleet(name, blueprint) })
	return 0, err
}

// reports holds each fleet's latest report until it is written.
type reports struct {
	mu      sync.Mutex
	byFleet map[string]*report
}

type report struct {
	pool.Report
	taken time.Time
}

func (o *owner) file(all []pool.Report) {
	o.reports.mu.Lock()
	defer o.reports.mu.Unlock()
	for _, r := range all {
		o.metrics.count(o.namespace, r)
		if r.Fleet == nil {
			delete(o.reports.byFleet, r.Name)
			continue
		}
		if o.reports.byFleet == nil {
			o.reports.byFleet = map[string]*report{}
		}
		filed := &report{Report: r}
		if earlier := o.reports.byFleet[r.Name]; earlier != nil {
			filed.taken, filed.Unhealthy = earlier.taken, append(earlier.Unhealthy, r.Unhealthy...)
		}
		o.reports.byFleet[r.Name] = filed
		o.fleetReports.Add(r.Name)
	}
}

// take returns a fleet's report, or how long it is too early for that.
func (r *reports) take(name string, now time.Time) (pool.Report, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	filed := r.byFleet[name]
	if filed == nil {
		return pool.Report{}, 0
	}
	if early := filed.taken.Add(reportInterval).Sub(now); early > 0 {
		return pool.Report{}, early
	}
	taken := filed.Report
	filed.taken, filed.Unhealthy = now, nil
	return taken, 0
}

func (o *owner) reportFleet(ctx context.Context, name string) (time.Duration, error) {
	if err := o.waitOut(ctx, o.queuing.remaining); err != nil {
		return 0, err
	}
	r, early := o.reports.take(name, o.env.Clock.Now())
	if r.Fleet == nil {
		return early, nil
	}
	if len(r.Unhealthy) > 0 {
		message := fmt.Sprintf("replacing %d unhealthy game servers, such as %s", len(r.Unhealthy), r.Unhealthy[0])
		if len(r.Unhealthy) == 1 {
			message = "replacing the unhealthy game server " + r.Unhealthy[0]
		}
		kube.Event{Warning: true, Reason: "Unhealthy", Message: message}.Post(ctx, o.env.Kube, wire.Allocator, r.Fleet)
	}
	fleet, err := kube.Find[v1alpha1.Fleet](ctx, o.env.Kube, o.key(name))
	if err != nil || fleet == nil || fleet.UID != r.Fleet.UID || fleet.Generation != r.Fleet.Generation {
		return 0, err // Its fact will bring another report.
	}
	before := fleet.Status
	if fleet.Status = nextStatus(before, r.Status); equality.Semantic.DeepEqual(before, fleet.Status) {
		return 0, nil
	}
	if err := o.env.Kube.Status().Update(ctx, fleet); err != nil {
		return 0, fmt.Errorf("writing the Fleet's status: %w", err)
	}
	for _, event := range transitions(before, fleet.Status) {
		event.Post(ctx, o.env.Kube, wire.Allocator, fleet)
	}
	return 0, nil
}

// nextStatus keeps the time of each condition that has not changed.
func nextStatus(before, reported v1alpha1.FleetStatus) v1alpha1.FleetStatus {
	next := reported
	next.Conditions = slices.DeleteFunc(slices.Clone(before.Conditions), func(c metav1.Condition) bool {
		return meta.FindStatusCondition(reported.Conditions, c.Type) == nil
	})
	for _, condition := range reported.Conditions {
		condition.ObservedGeneration = reported.ObservedGeneration
		meta.SetStatusCondition(&next.Conditions, condition)
	}
	return next
}

// transitions leaves out an autoscaler's steps, which can be many a second.
func transitions(before, after v1alpha1.FleetStatus) []kube.Event {
	var all []kube.Event
	if before.Revision != "" && before.Revision != after.Revision {
		all = append(all, kube.Event{Reason: "Updating", Message: fmt.Sprintf("replacing idle servers with revision %s; sessions finish on the old one", after.Revision)})
	}
	if before.ObservedGeneration != after.ObservedGeneration && before.DesiredReplicas != after.DesiredReplicas {
		all = append(all, kube.Event{Reason: "Scaling", Message: fmt.Sprintf("scaling from %d to %d servers", before.DesiredReplicas, after.DesiredReplicas)})
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(after.Conditions, v1alpha1.ConditionReady)
	needsPerson := meta.IsStatusConditionTrue(after.Conditions, v1alpha1.ConditionStalled) || is.Reason == pool.ReasonLedgerLost
	if needsPerson && (was == nil || was.Reason != is.Reason) {
		all = append(all, kube.Event{Warning: true, Reason: is.Reason, Message: is.Message})
	}
	return all
}
