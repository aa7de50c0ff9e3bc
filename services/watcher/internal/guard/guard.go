// Package guard is the admission webhook that keeps a managed StatefulSet from being resized directly.
//
// It puts the old size back into the write, and asks for the new one with a scale request. What it must
// remember in order to make one operation of a repeated write, and to notice writers that disagree, is on
// the bus and changed by compare-and-set, so any replica can answer any call.
//
// Whenever it changes a size, or lets the planner do so, it leaves spec.replicas with no field manager.
// No later server-side apply can then conflict over it, and one that asks for the present size, which
// changes no value, still shows by taking the field.
package guard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/webhook"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Options are the guard's settings.
type Options struct {
	Webhook      webhook.Options
	PlannerUsers []string
	// Exempt are the namespaces that the guard leaves out (rule NeverBlockOurselves).
	Exempt []string
}

// AddFlags registers a flag for each option.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Webhook.AddFlags(flags, "", "handover-guard")
	flags.StringArrayVar(&o.PlannerUsers, "planner-user", nil, "Kubernetes user name of the planner, whose resizes pass the guard; can be repeated")
}

// AddTo adds the guard to the parts that report the facts.
func AddTo(parts service.Parts, options Options, env service.Env) (service.Parts, error) {
	if !options.Webhook.Enabled() {
		parts.Tasks = append(parts.Tasks, withdrawScope)
		return parts, nil
	}
	registration, err := webhook.Register[registrationv1.MutatingWebhook](options.Webhook, env, "guard")
	if err != nil {
		return parts, err
	}
	if len(options.PlannerUsers) == 0 {
		return parts, errors.New("the guard would hold Handover's own resizes: name the planner's Kubernetes user with --planner-user")
	}

	// A planner that saw a DataCluster before it knew of the guard would call it Ready too soon.
	announced := make(chan struct{})
	for i, report := range parts.Tasks {
		parts.Tasks[i] = func(ctx context.Context, conn *bus.Conn) error {
			select {
			case <-ctx.Done():
				return nil
			case <-announced:
				return report(ctx, conn)
			}
		}
	}

	scoper := &scoper{env: env, options: options, registration: registration, announce: sync.OnceFunc(func() { close(announced) })}
	scoping := &service.Loop{Name: "guard", Reconcile: scoper.reconcile}
	clusters, scopes := facts.DataClusters.Table(), facts.Scopes.Table()
	// Only a loss wakes the loop. Replicas whose settings differ, as in an upgrade, would wake each other for ever.
	scopes.OnChange(func(key bus.Key, _ *facts.Scope) {
		if !scopes.Has(key) {
			scoping.Wake(key)
		}
	})
	clusters.OnChange(func(key bus.Key, cluster *v1alpha1.DataCluster) {
		if !clusters.Has(key) || scopes.Get(facts.ScopeKey).Awaits(cluster) {
			scoping.Wake(facts.ScopeKey)
		}
	})

	wishes := facts.RecentWishes.Table()
	expiring := &service.Loop{Name: "wishes", Reconcile: func(ctx context.Context, key bus.Key) (time.Duration, error) {
		if !wishes.Has(key) {
			return 0, nil
		}
		return expiryCheck, tellExpiry(ctx, env.Bus, key)
	}}
	wishes.OnChange(func(key bus.Key, _ *facts.Wishes) { expiring.Wake(key) })

	reporting, admitter := parts.Ready, newAdmitter(env, options.PlannerUsers)
	parts.Ready = func() error { return errors.Join(registration.Ready(), reporting()) }
	parts.Feeds = slices.Concat(parts.Feeds, []bus.Feed{clusters, scopes, wishes})
	parts.Loops = append(parts.Loops, scoping, expiring)
	parts.Tasks = append(parts.Tasks, func(ctx context.Context, _ *bus.Conn) error {
		scoping.Wake(facts.ScopeKey)
		return registration.Serve(ctx, admitter)
	})
	return parts, nil
}
