// Package availabilitytracker is the service that says when a pod is really available, and puts every disruption under one budget.
package availabilitytracker

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/handover-dev/handover/services/availability-tracker/internal/announce"
	"github.com/handover-dev/handover/services/availability-tracker/internal/condition"
	"github.com/handover-dev/handover/services/availability-tracker/internal/eviction"
	"github.com/handover-dev/handover/services/availability-tracker/internal/permits"
	"github.com/handover-dev/handover/services/availability-tracker/internal/shards"
	"github.com/handover-dev/handover/services/availability-tracker/internal/standing"
	"github.com/handover-dev/handover/services/availability-tracker/internal/survey"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/webhook"
	"github.com/handover-dev/handover/services/internal/wire"
)

// defaultPermitLifetime is as long as Kubernetes itself waits for an evicted pod to be deleted.
const defaultPermitLifetime = 2 * time.Minute

type tracker struct {
	webhook        webhook.Options
	permitLifetime time.Duration
}

// New returns the availability-tracker.
func New() service.Service { return &tracker{permitLifetime: defaultPermitLifetime} }

func (*tracker) Name() string { return wire.Tracker }

func (*tracker) Summary() string {
	return "Track which pods are available, and keep disruptions within their budgets"
}

func (t *tracker) AddFlags(flags *pflag.FlagSet) {
	t.webhook.AddFlags(flags, "eviction-", eviction.Configuration)
	flags.DurationVar(&t.permitLifetime, "eviction-permit-lifetime", t.permitLifetime, "how long a pod counts as disrupted after its eviction was allowed, if it is not deleted")
}

func (t *tracker) Assemble(env service.Env) (service.Parts, error) {
	if t.permitLifetime < time.Second {
		return service.Parts{}, fmt.Errorf("--eviction-permit-lifetime is %s: give at least 1s, and 2s more than the API server may take to delete an evicted pod", t.permitLifetime)
	}
	known, heartbeat := facts.NewWorkloads(), facts.Freshness(env.Clock, env.Metrics)
	stopwatches := window.NewStopwatches(known, env.Clock)

	parts := service.Parts{Feeds: append(known.Feeds(), heartbeat)}
	share := shards.AddTo(&parts)
	condition.AddTo(&parts, env, known, stopwatches, share)
	announce.AddTo(&parts, env, known.Pods, share)

	surveyor := survey.AddTo(&parts, env, known, stopwatches)
	office := permits.AddTo(&parts, env, known, heartbeat, surveyor, t.permitLifetime)
	enforcement, err := eviction.AddTo(&parts, t.webhook, env, known, office)
	if err != nil {
		return parts, err
	}
	standing.AddTo(&parts, env, known, surveyor, office.Ledgers, enforcement)
	return parts, nil
}
