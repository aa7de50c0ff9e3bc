// Package partitions is the driver for applications that let Handover place their replicas.
//
// Their controller is in the swap-coordinator, and follows the DataCluster's intent by itself.
// So this driver changes nothing: each method asks the controller how far it has come.
package partitions

import (
	"context"
	"errors"
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/denial"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/wire"
)

type asker struct {
	bus     bus.Store
	cluster bus.Key
}

// Over returns the way to open drivers that ask over the given bus.
func Over(store bus.Store) driver.Open {
	return func(_ context.Context, cluster driver.Cluster) (driver.Driver, error) {
		return asker{bus: store, cluster: bus.Key{Namespace: cluster.Namespace, Name: cluster.Name}}, nil
	}
}

func (a asker) Survey(ctx context.Context) (driver.Survey, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallSurvey})
	return answer.Survey, err
}

func (a asker) Check(ctx context.Context, excluded []driver.Member) (driver.Verdict, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallCheck, Members: names(excluded)})
	return answer.Verdict, err
}

func (a asker) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallDrain, Members: names(excluded)})
	if err == nil && len(answer.Draining) != len(excluded) {
		return nil, fmt.Errorf("the swap-coordinator reported on %d of %d members", len(answer.Draining), len(excluded))
	}
	return answer.Draining, err
}

func (a asker) Prove(ctx context.Context, member driver.Member) (driver.Proof, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallProve, Member: member.Name})
	if err == nil && answer.Proof.Doubt == nil && len(answer.Proof.Evidence) == 0 {
		err = errors.New("the swap-coordinator gave neither evidence nor a doubt")
	}
	return answer.Proof, err
}

// Forget has nothing to do: a member without replicas is in no quorum.
func (asker) Forget(context.Context, driver.Member) (*events.Blocker, error) { return nil, nil }

func (a asker) Clear(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallClear, Member: member.Name})
	if answer.Pending != nil && answer.Pending.Reason == driver.ReasonStillHolds && member.Returns {
		return nil, driver.StillHolds(member, answer.Pending.Partition)
	}
	return answer.Pending, err
}

func (a asker) Admit(ctx context.Context, joining, _ []driver.Member) (*events.Blocker, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallAdmit, Members: names(joining)})
	return answer.Pending, err
}

func (a asker) Spare(ctx context.Context, pod string) (driver.Absence, error) {
	answer, err := a.ask(ctx, wire.PartitionsQuestion{Call: wire.CallSpare, Member: pod})
	return answer.Absence, err
}

func (a asker) CheckSwap(ctx context.Context, swap driver.Swap) (driver.SwapVerdict, error) {
	answer, err := a.askOf(ctx, wire.CallCheckSwap, swap)
	return driver.SwapVerdict{Verdict: answer.Verdict}, err
}

func (a asker) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	answer, err := a.askOf(ctx, wire.CallFill, swap)
	return answer.Filling, err
}

func (a asker) Compare(ctx context.Context, swap driver.Swap) (driver.Comparison, error) {
	answer, err := a.askOf(ctx, wire.CallCompare, swap)
	return answer.Comparison, err
}

func (a asker) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	draining, err := a.Drain(ctx, []driver.Member{swap.Source})
	if err != nil {
		return driver.Draining{}, err
	}
	return draining[0], nil
}

func (a asker) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	answer, err := a.askOf(ctx, wire.CallAbandon, swap)
	return answer.Pending, err
}

func (asker) Close() error { return nil }

func (a asker) askOf(ctx context.Context, call wire.PartitionsCall, swap driver.Swap) (wire.PartitionsAnswer, error) {
	return a.ask(ctx, wire.PartitionsQuestion{Call: call, Member: swap.Source.Name, Twin: swap.Twin.Name})
}

func (a asker) ask(ctx context.Context, question wire.PartitionsQuestion) (wire.PartitionsAnswer, error) {
	answer, err := wire.Partitions(a.cluster).Ask(ctx, a.bus, question)
	switch {
	case errors.Is(err, denial.ErrDenied):
		err = &driver.Fault{
			Reason: "NotPermitted", Message: "NATS does not let the blacklist-syncer ask the swap-coordinator",
			Remedy: "allow it to publish to handover.ask." + wire.Coordinator + ".partitions.>",
		}
	case errors.Is(err, bus.ErrNoResponders):
		err = fmt.Errorf("no swap-coordinator controls the partitions of %s just now: %w", a.cluster.Name, err)
	case err == nil && answer.Call != question.Call:
		err = fmt.Errorf("the swap-coordinator does not know the call %s: upgrade it", question.Call)
	}
	if err != nil {
		return wire.PartitionsAnswer{}, err
	}
	return answer, nil
}

func names(members []driver.Member) []string {
	all := make([]string, len(members))
	for i, member := range members {
		all[i] = member.Name
	}
	return all
}
