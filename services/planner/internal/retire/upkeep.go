package retire

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func needsKeeping(n *corev1.Node) bool {
	return n != nil && (kube.IsRetiring(n) || isReturned(n) || asksToRetire(n) && !kube.IsRetired(n))
}

// isReturned reports whether someone has uncordoned a node that still has marks of ours.
func isReturned(n *corev1.Node) bool {
	return !n.Spec.Unschedulable && (hasOurCordon(n) || n.Labels[v1alpha1.RetiredLabel] != "")
}

// keep does for a node what no running operation will: it starts the one that an
// annotation asks for, resumes one whose record was lost, and removes marks that are left over.
func (sh *Shell) keep(ctx context.Context, key bus.Key) (time.Duration, error) {
	n, err := kube.Find[corev1.Node](ctx, sh.env.Kube, key)
	if !needsKeeping(n) {
		return 0, err
	}
	switch m := markOf(n); {
	case m != nil && events.CheckID(m.Operation) == nil:
		return recheck, sh.keepMarked(ctx, n, m)
	case m != nil || isReturned(n):
		return recheck, kube.Change(ctx, sh.env.Kube, n, unmark)
	}
	request := events.Retire(n.Name)
	id, last, err := sh.nextAttempt(ctx, request.Namespace, datacluster.WishID(request.Verb, n.Name, string(n.UID)))
	if err != nil || last.Unfinished() {
		return recheck, err
	}
	// The last attempt may have retired the node since that was read.
	if now, err := kube.Find[corev1.Node](ctx, sh.env.Kube, key); now == nil || now.ResourceVersion != n.ResourceVersion {
		return poll, err
	}
	request.ID, request.Source = id, record.SourceAnnotation
	return recheck, sh.records.Accept(ctx, request, "", "as its annotation asks")
}

func (sh *Shell) keepMarked(ctx context.Context, n *corev1.Node, m *mark) error {
	op, err := sh.records.Load(ctx, bus.Key{Namespace: events.ClusterScope, Name: m.Operation})
	switch {
	case err != nil || op.Unfinished() && op.Verb == events.VerbRetire && !op.DryRun():
		return err
	case op.State == events.Cancelled || op.State == events.Rejected:
		return kube.Change(ctx, sh.env.Kube, n, giveBack) // A planner that was paused has cordoned it after the end.
	case op.Exists():
		return kube.Change(ctx, sh.env.Kube, n, unmark)
	}
	all, err := sh.listNodes(ctx)
	var marked []string
	for _, other := range all {
		if markedBy(other) == m.Operation {
			marked = append(marked, other.Name)
		}
	}
	if len(marked) == 0 {
		return err
	}
	request := events.Retire(marked...)
	request.ID, request.Source, request.Data.DeadlineSeconds = m.Operation, m.Source, m.DeadlineSeconds
	return sh.records.Accept(ctx, request, "", "resumed from its nodes after its record was lost")
}
