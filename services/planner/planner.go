// Package planner is the service that puts things in order: it accepts requests, plans
// them, takes the locks, commands the others, resumes and cancels. It knows no data system.
package planner

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/cancel"
	"github.com/handover-dev/handover/services/planner/internal/conversion"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/evacuate"
	"github.com/handover-dev/handover/services/planner/internal/intake"
	"github.com/handover-dev/handover/services/planner/internal/plan"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/services/planner/internal/replace"
	"github.com/handover-dev/handover/services/planner/internal/retire"
	"github.com/handover-dev/handover/services/planner/internal/scale"
	"github.com/handover-dev/handover/services/planner/internal/swap"
)

const maxStreamReplicas = 5

var procedures = datacluster.Procedures{scale.Procedure{}, evacuate.Evacuate{}, evacuate.Restore{}, swap.Procedure{}, replace.Procedure{}}

type planner struct {
	streamReplicas int
	swapsPerZone   int
}

// New returns the planner.
func New() service.Service { return &planner{swapsPerZone: 3} }

func (*planner) Name() string { return wire.Planner }

func (*planner) Summary() string { return "Accept requests, and take each operation through its plan" }

func (p *planner) AddFlags(flags *pflag.FlagSet) {
	flags.IntVar(&p.streamReplicas, "stream-replicas", 0, "copies of each stream; 0 means 3 on a NATS cluster and 1 on a single server")
	flags.IntVar(&p.swapsPerZone, "swaps-per-zone", p.swapsPerZone, "how many swaps and replacements may run at once in one zone of a namespace")
}

func (p *planner) Assemble(env service.Env) (service.Parts, error) {
	if p.streamReplicas < 0 || p.streamReplicas > maxStreamReplicas {
		return service.Parts{}, fmt.Errorf("--stream-replicas is %d: use 0 to %d", p.streamReplicas, maxStreamReplicas)
	}
	if p.swapsPerZone < 1 {
		return service.Parts{}, fmt.Errorf("--swaps-per-zone is %d: use 1 or more", p.swapsPerZone)
	}
	records := record.NewStore(env.Bus, env.Clock, env.Metrics)
	clusters := datacluster.NewShell(env, records, procedures, p.swapsPerZone)

	plans := plan.Plans{events.VerbCancel: cancel.Plan{Records: records}}
	for _, procedure := range procedures {
		plans[procedure.Verb()] = clusters
	}
	plans[events.VerbComplete] = swap.Complete{Records: records, Bus: env.Bus}
	plans[events.VerbReplace] = replace.Plan{Records: records, Clusters: clusters}
	nodes := conversion.NewShell(env, records)
	for _, verb := range conversion.Verbs {
		plans[verb] = nodes
	}
	retirements := retire.NewShell(env, records, clusters)
	plans[events.VerbRetire] = retirements
	operations := plans.Loop(records)

	return service.Parts{
		Feeds:      append(append(clusters.Feeds(), nodes.Feeds()...), retirements.Feed(), records, facts.Freshness(env.Clock, env.Metrics)),
		Inboxes:    []bus.Inbox{intake.Inbox(records)},
		Loops:      []*service.Loop{operations, clusters.Loop(operations), nodes.Loop(operations), retirements.Loop(operations)},
		Lull:       records.Lull,
		Responders: []bus.Responder{retirements.Responder()},
		Tasks: []func(context.Context, *bus.Conn) error{
			service.Headroom,
			func(ctx context.Context, conn *bus.Conn) error {
				conn.KeepStreams(ctx, p.streamReplicas)
				return nil
			},
			func(ctx context.Context, conn *bus.Conn) error {
				record.Trim(ctx, conn, env.Log)
				return nil
			},
			func(ctx context.Context, conn *bus.Conn) error {
				records.WatchRoom(ctx, conn, env.Log)
				return nil
			},
		},
	}, nil
}
