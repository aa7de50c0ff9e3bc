package retire

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// evict takes a permit, and then asks the API server, which holds it to the native budgets.
type evict struct {
	pod    *pod
	dryRun bool
}

func (a evict) apply(ctx context.Context, sh *Shell, s *situation) error {
	p := a.pod
	s.tried[p.key()] = nil
	switch objection, err := a.objection(ctx, sh); {
	case err != nil:
		return err
	case objection != nil:
		s.tried[p.key()] = new(about(p.String(), *objection))
		return ctx.Err()
	}
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.UID}},
	}
	if a.dryRun {
		eviction.DeleteOptions.DryRun = []string{metav1.DryRunAll}
	}
	switch err := sh.env.Kube.SubResource("eviction").Create(ctx, p.Pod, eviction); {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return nil // It has gone by itself.
	case err != nil:
		s.tried[p.key()] = new(about(p.String(), evictionRefused(err)))
		return ctx.Err()
	case a.dryRun:
		return nil
	}
	p.DeletionTimestamp = new(metav1.NewTime(s.now))
	return write{record.Step(p.step(events.StepEvicted), "evicted %s", p)}.apply(ctx, sh, s)
}

// objection is rule OneBudget. The eviction webhook asks the tracker too, but can be off, and leaves Handover's own namespace out.
func (a evict) objection(ctx context.Context, sh *Shell) (*events.Blocker, error) {
	p := a.pod
	if p.cluster != nil {
		if blocker, err := sh.noRoom(ctx, p); blocker != nil || err != nil {
			return blocker, err
		}
	} else if slices.Contains(sh.env.Exempt(), p.Namespace) {
		return nil, nil
	}
	consent, err := wire.Evict.Ask(ctx, sh.env.Bus, wire.EvictQuestion{Pod: wire.RefPod(p.Pod), DryRun: a.dryRun})
	return unlessGranted(consent, err, "the "+wire.Tracker+" has given no permit"), nil
}

// unlessGranted takes anything but a yes for a no.
func unlessGranted(consent wire.Consent, err error, silence string) *events.Blocker {
	switch {
	case err == nil && consent.Granted:
		return nil
	case err == nil && consent.Wait != nil:
		return consent.Wait
	case err != nil:
		silence += ": " + err.Error()
	}
	return &events.Blocker{Reason: "KeeperSilent", Message: silence, Remedy: "if that lasts, run: handover doctor"}
}

func evictionRefused(err error) events.Blocker {
	if refusal := kube.Refusal(err); refusal != nil {
		return *refusal
	}
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return events.Blocker{Reason: "BudgetExhausted", Message: kube.Shorten(cause.Message, 1000)}
	}
	return events.Blocker{Reason: "EvictionFailed", Message: "it cannot be evicted: " + kube.Shorten(err.Error(), 1000), Remedy: "if that lasts, run: handover doctor"}
}
