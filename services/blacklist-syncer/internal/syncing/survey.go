package syncing

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// survey asks the data system about itself. A failure is a finding too.
func (s *Syncer) survey(ctx context.Context, cluster *v1alpha1.DataCluster, pods []*corev1.Pod) wire.Survey {
	var found driver.Survey
	err := s.sessions.use(ctx, cluster, pods, func(ctx context.Context, d driver.Driver) (err error) {
		found, err = d.Survey(ctx)
		return err
	})
	if err != nil {
		survey := failedSurvey(err)
		if last := s.results.Get(wire.Ref(cluster).Key()); last != nil && last.Cluster == wire.Ref(cluster) {
			survey.Identity = last.Survey.Identity
		}
		return survey
	}
	survey := wire.Survey{
		Identity: s.sessions.bounds.Scope(cluster.Namespace, found.Identity),
		Unit:     found.Unit, Unhealthy: found.Unhealthy, Warnings: found.Warnings,
	}
	if survey.Identity != "" {
		survey.Namespaces = s.sessions.bounds.Peers.Of(cluster.Namespace)
	}
	for _, m := range found.Members {
		survey.Members = append(survey.Members, wire.Member{
			Name: m.Name, ID: m.ID, Address: m.Address, Role: m.Role, Holds: m.Holds, Down: m.Down, Excluded: m.Excluded,
		})
	}
	return survey
}

func failedSurvey(err error) wire.Survey {
	blocker, lasting := explain(err)
	if lasting {
		return wire.Survey{Fault: blocker}
	}
	return wire.Survey{Unreachable: blocker}
}

func driverMember(m v1alpha1.MemberIntent) driver.Member {
	stays := m.Goal.Excludes() && !m.Leaving && m.Evacuation != v1alpha1.EvacuatedBySwap
	return driver.Member{Name: m.Name, ID: m.ID, Address: m.Address, Foreign: m.Foreign, Stays: stays, Returns: m.Returns}
}
