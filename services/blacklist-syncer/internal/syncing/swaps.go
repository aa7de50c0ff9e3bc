package syncing

import (
	"context"
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// swapOf returns the swap that a member with a partner is in.
func swapOf(m v1alpha1.MemberIntent, intent v1alpha1.Intent) (driver.Swap, error) {
	p := m.Partner
	if p == nil {
		return driver.Swap{}, fmt.Errorf("%s has the goal %s, and no partner", m.Name, m.Goal)
	}
	swap := driver.Swap{
		Source: driver.Member{Name: p.Name, ID: p.ID, Address: p.Address, Foreign: p.Foreign}, Twin: driverMember(m), Assignment: p.Assignment,
	}
	if m.Goal == v1alpha1.GoalHandedOver {
		swap.Source, swap.Twin = swap.Twin, swap.Source
	}
	swap.Source.Returns = roster.IsStandIn(swap.Twin.Name)
	for _, other := range intent.Members {
		if other.Goal.Excludes() && other.Name != m.Name {
			swap.Excluded = append(swap.Excluded, driverMember(other))
		}
	}
	return swap, nil
}

// pursueSwap takes a member with a partner a little closer to its goal. For a twin, Holds is what it has yet to copy.
func pursueSwap(ctx context.Context, d driver.Driver, m v1alpha1.MemberIntent, intent v1alpha1.Intent) (standing, error) {
	swap, err := swapOf(m, intent)
	switch {
	case err != nil:
		return standing{}, err
	case m.Goal == v1alpha1.GoalFilled:
		filling, err := d.Fill(ctx, swap)
		return standing{Synced: true, Holds: filling.Missing, Pending: filling.Pending}, err
	case m.Goal == v1alpha1.GoalAbandoned:
		pending, err := d.Abandon(ctx, swap)
		return standing{Pending: pending}, err
	}
	return d.HandOver(ctx, swap)
}

// useInSwap runs do with the cluster's driver, and the swap of a twin.
func (s *Syncer) useInSwap(ctx context.Context, p part, twin v1alpha1.MemberIntent, do func(context.Context, driver.Driver, driver.Swap) error) error {
	swap, err := swapOf(twin, p.cluster.Status.Intent)
	if err != nil {
		return err
	}
	return s.sessions.use(ctx, p.cluster, p.pods, func(ctx context.Context, d driver.Driver) error { return do(ctx, d, swap) })
}

func (s *Syncer) checkSwap(ctx context.Context, p part, twin v1alpha1.MemberIntent, survey wire.Survey) wire.CheckAnswer {
	var verdict driver.SwapVerdict
	err := s.useInSwap(ctx, p, twin, func(ctx context.Context, d driver.Driver, swap driver.Swap) (err error) {
		if found := survey.Member(swap.Source.Name); found != nil {
			swap.Source.ID, swap.Source.Address, swap.Source.Foreign = found.ID, found.Address, found.Excluded
		}
		if verdict, err = d.CheckSwap(ctx, swap); len(verdict.Assignment) > driver.MaxAssignment {
			return fmt.Errorf("the driver's note of what %s has is longer than %d bytes", swap.Source.Name, driver.MaxAssignment)
		}
		return err
	})
	if err != nil {
		return wire.CheckAnswer{Survey: failedSurvey(err)}
	}
	return wire.CheckAnswer{Survey: survey, Refusal: verdict.Refusal, Wait: verdict.Wait, Warnings: verdict.Warnings, Assignment: verdict.Assignment}
}

func (s *Syncer) compare(ctx context.Context, q wire.ProofQuestion) (wire.GateAnswer, error) {
	parts, err := s.readLive(ctx, q.Cluster)
	if err != nil {
		return wire.GateAnswer{}, err
	}
	var found driver.Comparison
	err = s.useInSwap(ctx, parts[0], q.Member, func(ctx context.Context, d driver.Driver, swap driver.Swap) (err error) {
		found, err = d.Compare(ctx, swap)
		return err
	})
	answer := wire.GateAnswer{Blockers: found.Blockers}
	switch more := len(found.Blockers) - wire.MaxBlockers; {
	case err != nil:
		failure, _ := explain(err)
		answer.Blockers = []events.Blocker{*failure}
	case more > 0:
		answer.Blockers = append(found.Blockers[:wire.MaxBlockers], events.Blocker{Reason: "MoreBlockers", Message: fmt.Sprintf("%d more are not listed", more)})
	case len(found.Blockers) > 0:
	case len(found.Evidence) == 0:
		answer.Blockers = []events.Blocker{{Reason: "NoEvidence", Message: "the driver gave no evidence that " + q.Member.Name + " has a whole copy"}}
	default:
		answer.OpenFor, answer.Evidence = q.Member.Name, found.Evidence
	}
	return answer, nil
}
