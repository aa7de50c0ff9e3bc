package syncing

import (
	"context"
	"fmt"

	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func (s *Syncer) check(ctx context.Context, q wire.CheckQuestion) (wire.CheckAnswer, error) {
	parts, err := s.readLive(ctx, q.Cluster)
	if err != nil {
		return wire.CheckAnswer{}, err
	}
	cluster, pods := parts[0].cluster, parts[0].pods
	survey := s.survey(ctx, cluster, pods)
	if len(q.Excluded) == 0 && q.Twin == nil || survey.Fault != nil || survey.Unreachable != nil {
		return wire.CheckAnswer{Survey: survey}, nil
	}
	if q.Twin != nil {
		return s.checkSwap(ctx, parts[0], *q.Twin, survey), nil
	}
	var excluded []driver.Member
	for _, m := range q.Excluded {
		if found := survey.Member(m.Name); found != nil && m.ID == "" {
			m.ID, m.Address, m.Foreign = found.ID, found.Address, found.Excluded
		}
		excluded = append(excluded, driverMember(m))
	}
	var verdict driver.Verdict
	err = s.sessions.use(ctx, cluster, pods, func(ctx context.Context, d driver.Driver) (err error) {
		verdict, err = d.Check(ctx, excluded)
		return err
	})
	if err != nil {
		return wire.CheckAnswer{Survey: failedSurvey(err)}, nil
	}
	return wire.CheckAnswer{Survey: survey, Refusal: verdict.Refusal, Wait: verdict.Wait, Warnings: verdict.Warnings}, nil
}

func (s *Syncer) prove(ctx context.Context, q wire.ProofQuestion) (wire.ProofAnswer, error) {
	parts, err := s.readLive(ctx, q.Cluster)
	if err != nil {
		return wire.ProofAnswer{}, err
	}
	if doubt := stayerStops(parts); doubt != nil {
		return wire.ProofAnswer{Doubt: doubt}, nil
	}
	var proof driver.Proof
	err = s.sessions.use(ctx, parts[0].cluster, parts[0].pods, func(ctx context.Context, d driver.Driver) (err error) {
		proof, err = d.Prove(ctx, driverMember(q.Member))
		return err
	})
	if err != nil {
		proof.Doubt, _ = explain(err)
	}
	return wire.ProofAnswer{
		Empty: proof.Doubt == nil && len(proof.Evidence) > 0, Evidence: proof.Evidence, Doubt: proof.Doubt,
		KeepVolumes: proof.KeepVolumes, Abort: abortIn(err),
	}, nil
}

// readLive leaves the mirrors aside: an answer must rest on nothing that is older than the question.
func (s *Syncer) readLive(ctx context.Context, ref wire.ClusterRef) ([]part, error) {
	cluster, err := kube.Find[v1alpha1.DataCluster](ctx, s.env.Kube, ref.Key())
	if err != nil {
		return nil, err
	}
	if cluster == nil || cluster.UID != ref.UID {
		return nil, fmt.Errorf("DataCluster %s is gone", ref.Key())
	}
	return s.readParts(ctx, cluster)
}
