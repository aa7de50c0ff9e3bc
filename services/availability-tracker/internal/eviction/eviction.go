// Package eviction is the admission webhook that holds evictions to the budgets.
//
// The API server calls it only for namespaces that have a budget, a DataCluster or game servers. It decides that from the
// webhook's configuration alone, so all other namespaces are unaffected even while Handover is down.
package eviction

import (
	"context"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/availability-tracker/internal/permits"
	"github.com/handover-dev/handover/services/availability-tracker/internal/standing"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/webhook"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Configuration is the usual name of the ValidatingWebhookConfiguration.
const Configuration = "handover-evictions"

// AddTo adds the webhook, if the options ask for one, and returns where it is in force.
func AddTo(parts *service.Parts, options webhook.Options, env service.Env, known *facts.Workloads, office *permits.Office) (standing.Enforcement, error) {
	if !options.Enabled() {
		return switchedOff{}, nil
	}
	registration, err := webhook.Register[registrationv1.ValidatingWebhook](options, env, "evictions")
	if err != nil {
		return nil, err
	}
	s := &scoper{env: env, registration: registration, gaps: map[string]*standing.Gap{}}
	scoping, key := &service.Loop{Name: "evictions", Reconcile: s.reconcile}, bus.Key{Name: options.Configuration}
	known.Budgets.OnChange(func(budget bus.Key, _ *v1alpha1.AvailabilityBudget) {
		if !known.Budgets.Has(budget) || !s.names(budget.Namespace) {
			scoping.Wake(key)
		}
	})
	known.DataClusters.OnChange(func(cluster bus.Key, _ *v1alpha1.DataCluster) {
		if !known.DataClusters.Has(cluster) || !s.names(cluster.Namespace) {
			scoping.Wake(key)
		}
	})

	known.Pods.OnChange(func(name bus.Key, pod *corev1.Pod) {
		if facts.IsGameServer(pod) {
			s.hosts.Store(name.Namespace, true)
			if !s.names(name.Namespace) {
				scoping.Wake(key)
			}
		}
	})

	// The loop loads the certificate, and starts only when the mirrors are full. So no call is answered before that.
	parts.Ready = registration.Ready
	parts.Loops = append(parts.Loops, scoping)
	// An eviction's echo in the facts comes just as a drain sends the next one.
	lull := &service.Lull{Length: 30 * time.Millisecond, Every: 60 * time.Millisecond}
	parts.Lull, parts.Tasks = lull, append(parts.Tasks, service.Headroom)
	var latest atomic.Pointer[bus.Key]
	known.Pods.OnChange(func(pod bus.Key, _ *corev1.Pod) {
		if evicted := latest.Load(); evicted != nil && *evicted == pod && latest.CompareAndSwap(evicted, nil) {
			lull.Begin(env.Clock.Now())
		}
	})
	handler := newAdmitter(env, func(ctx context.Context, e permits.Eviction) (*events.Blocker, error) {
		defer latest.Store(&e.Pod)
		lull.Begin(env.Clock.Now())
		return office.Evict(ctx, e)
	})
	parts.Tasks = append(parts.Tasks, func(ctx context.Context, _ *bus.Conn) error {
		scoping.Wake(key)
		return registration.Serve(ctx, handler)
	})
	return s, nil
}

type switchedOff struct{}

func (switchedOff) OnChange(func(string)) {}

func (switchedOff) Gap(string) (*standing.Gap, bool) {
	return &standing.Gap{
		Reason: "NoWebhook", Lasting: true,
		Message: "this budget holds only Handover's own operations, as the eviction webhook is off: set evictions.enabled in Handover's chart",
	}, true
}
