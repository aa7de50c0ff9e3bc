package retire

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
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
	case member != nil && roster.IsIdle(seen.Cluster, member): // It has been swapped out since the plan.
	case member == nil || !kube.IsAvailable(member):
		blocker = &events.Blocker{Reason: "CatchingUp", Message: "it is not Available again yet", Remedy: "if that lasts, read its pod's events"}
	case len(seen.Pods) > 1:
		// A member has caught up once another could leave without it mattering: a driver judges that by the copies.
		other := seen.Pods[slices.IndexFunc(seen.Pods, func(p *corev1.Pod) bool { return p != member })]
		consent, err := wire.MayLeave(wire.Syncer).Ask(ctx, sh.env.Bus, wire.RefPod(other))
		blocker = unlessGranted(consent, err, "the "+wire.Syncer+" has not said that the members are whole")
	}
	s.tried[a.member] = nil
	if blocker != nil && !wire.ConcernsLeaverAlone(*blocker) {
		s.tried[a.member] = new(about(a.member.String(), *blocker))
		return ctx.Err()
	}
	step := events.Step{Name: events.StepCaughtUp, Member: a.member.String(), Node: a.node}
	return write{record.Step(step, "%s has caught up", a.member)}.apply(ctx, sh, s)
}
