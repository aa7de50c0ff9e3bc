// Package nodeconverter is the service that knows OpenYurt: it makes the cluster objects,
// changes each node whose turn it is, and reports in the YurtCluster's status. The planner gives the turns.
package nodeconverter

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/node-converter/internal/certificates"
	"github.com/handover-dev/handover/services/node-converter/internal/change"
	"github.com/handover-dev/handover/services/node-converter/internal/hoststep"
	"github.com/handover-dev/handover/services/node-converter/internal/keeper"
)

type converter struct {
	image change.Image
}

// New returns the node-converter.
func New() service.Service { return &converter{} }

func (*converter) Name() string { return wire.Converter }

func (*converter) Summary() string {
	return "Convert nodes to OpenYurt and back, as the YurtCluster says"
}

func (c *converter) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.image.Name, "job-image", "", "Handover's image, for the privileged Jobs that change nodes; without it no node is changed")
	flags.StringVar((*string)(&c.image.PullPolicy), "job-pull-policy", string(corev1.PullIfNotPresent), "IfNotPresent, Always or Never")
	flags.StringSliceVar(&c.image.PullSecrets, "job-pull-secret", nil, "Secret in kube-system for pulling that image and OpenYurt's; may be repeated")
}

// Helper implements [service.Helped].
func (*converter) Helper() *cobra.Command { return hoststep.Command() }

// Optional implements [service.Optional].
func (*converter) Optional() {}

func (c *converter) Assemble(env service.Env) (service.Parts, error) {
	if p := c.image.PullPolicy; p != corev1.PullIfNotPresent && p != corev1.PullAlways && p != corev1.PullNever {
		return service.Parts{}, fmt.Errorf("--job-pull-policy is %q: use IfNotPresent, Always or Never", p)
	}
	clusters, nodes := facts.YurtClusters.Table(), facts.Nodes.Table()
	changer := change.NewShell(env, c.image, nodes)
	cluster := keeper.New(env, c.image, clusters, nodes)
	return service.Parts{
		Feeds:      append(changer.Feeds(), clusters, nodes, cluster.Feed(), facts.Freshness(env.Clock, env.Metrics)),
		Loops:      []*service.Loop{changer.Loop(), cluster.Loop(), certificates.Loop(env, clusters, nodes)},
		Responders: []bus.Responder{changer.Responder()},
	}, nil
}
