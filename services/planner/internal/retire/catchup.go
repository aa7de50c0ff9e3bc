package retire

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// askCaughtUp finds out whether an evicted member is whole again, and says so if it is.
type askCaughtUp struct{ move }

func (a askCaughtUp) apply(ctx context.Context, sh *Shell, s *situation) error {
	seen, err := sh.clusters.Look(ctx, client.ObjectKeyFromObject(a.cluster))
	if err != nil {
		return err
	}
	var blocker *events.Blocker
	switch member := seen.Pod(a.member.Name); {
	case seen.Cluster == nil || !seen.Keeps(a.member.Name): // It is no longer meant to exist.
	case member == nil || !kube.IsAvailable(member):
		blocker = &events.Blocker{Reason: "CatchingUp", Message: "it is not Available again yet", Remedy: "if that lasts, read its pod's events"}
	case len(seen.Pods) > 1:
		// A member has caught up once another could leave without it mattering: a driver judges that by the copies.
		blocker = sh.mayLeave(ctx, seen.Pods[slices.IndexFunc(seen.Pods, func(p *corev1.Pod) bool { return p != member })])
	}
	s.tried[a.member] = nil
	if blocker != nil && !wire.ConcernsLeaverAlone(*blocker) {
		s.tried[a.member] = new(about(a.member.String(), *blocker))
		return ctx.Err()
	}
	step := events.Step{Name: events.StepCaughtUp, Member: a.member.String(), Node: a.node}
	return write{record.Step(step, "%s has caught up", a.member)}.apply(ctx, sh, s)
}

// mayLeave returns the data system's objection to a member's eviction. Anything but a yes is one.
func (sh *Shell) mayLeave(ctx context.Context, member *corev1.Pod) *events.Blocker {
	consent, err := wire.MayLeave(wire.Syncer).Ask(ctx, sh.env.Bus, wire.RefPod(member))
	switch {
	case err == nil && consent.Granted:
		return nil
	case err == nil && consent.Wait != nil:
		return consent.Wait
	}
	return &events.Blocker{Reason: "KeeperSilent", Message: "the " + wire.Syncer + " has not said that the other members are whole", Remedy: "if that lasts, run: handover doctor"}
}
