// Package swapcoordinator is the service that sees a swap through, N -> N+1 -> N: it matches twins, keeps the gate,
// makes stand-ins and says who serves. It also places the replicas of applications that leave that to Handover.
package swapcoordinator

import (
	"github.com/spf13/pflag"

	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/webhook"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/pin"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/serving"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/standin"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/twin"
)

type coordinator struct {
	webhook webhook.Options
}

// New returns the swap-coordinator.
func New() service.Service { return &coordinator{} }

func (*coordinator) Name() string { return wire.Coordinator }

func (*coordinator) Summary() string {
	return "Swap members for their twins, and place managed partitions"
}

func (c *coordinator) AddFlags(flags *pflag.FlagSet) {
	c.webhook.AddFlags(flags, "replacement-", pin.Configuration)
}

func (c *coordinator) Assemble(env service.Env) (service.Parts, error) {
	known, nodes := facts.NewMirror(), facts.Nodes.Table()
	parts := service.Parts{Feeds: append(known.Feeds(), nodes, facts.Freshness(env.Clock, env.Metrics))}
	pinner, err := pin.AddTo(&parts, c.webhook, env, known)
	if err != nil {
		return parts, err
	}
	standIns := standin.AddTo(&parts, env)
	twin.AddTo(&parts, env, pinner.Check, standIns.Check)
	serving.AddTo(&parts, env, known)
	partitions.AddTo(&parts, env, known, nodes)
	return parts, nil
}
