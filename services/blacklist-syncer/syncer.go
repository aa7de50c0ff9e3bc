// Package blacklistsyncer is the service that makes a data system match the
// planner's intent, and reports evidence. It alone holds the drivers and reads their Secrets.
package blacklistsyncer

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/reach"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/syncing"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
)

type syncer struct {
	open       driver.Open
	peers      reach.Peers
	podAccess  string
	stallAfter time.Duration
}

// New returns the blacklist-syncer, with the drivers that Handover ships.
func New() service.Service { return WithDriver(nil) }

// WithDriver returns a blacklist-syncer that opens every cluster with the given driver.
func WithDriver(open driver.Open) service.Service {
	return &syncer{open: open, podAccess: reach.Auto, stallAfter: 15 * time.Second}
}

func (*syncer) Name() string { return wire.Syncer }

func (*syncer) Summary() string {
	return "Make data systems match the intent, and report evidence"
}

func (s *syncer) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&s.peers, "peer-namespaces", "namespaces, separated by commas, that share one data system and may reach each other's pods; repeat for each such group")
	flags.StringVar(&s.podAccess, "pod-access", s.podAccess, "how drivers reach pods: direct, port-forward, or auto, which forwards when run outside the cluster")
	flags.DurationVar(&s.stallAfter, "stall-after", s.stallAfter, "how long a move may make no progress before it is reported as stalled")
}

func (s *syncer) Assemble(env service.Env) (service.Parts, error) {
	dial, err := reach.NewDialer(s.podAccess, env.KubeConfig)
	if err != nil {
		return service.Parts{}, err
	}
	bounds := reach.Bounds{Kube: env.Kube, Peers: s.peers, Dial: dial}
	open := s.open
	if open == nil {
		open = shipped(env.Bus)
	}
	return syncing.New(env, open, bounds, s.stallAfter).Parts(), nil
}
