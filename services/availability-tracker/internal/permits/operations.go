package permits

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
)

func (o *Office) permit(ctx context.Context, q wire.PermitQuestion) (wire.Consent, error) {
	refusal, err := o.permitOperation(ctx, q)
	if err != nil {
		return wire.Consent{}, err
	}
	if refusal != nil {
		o.metrics.refusals.WithLabelValues(refusal.Reason).Inc()
	}
	return wire.Consent{Granted: refusal == nil, Wait: refusal}, nil
}

func (o *Office) permitOperation(ctx context.Context, q wire.PermitQuestion) (*events.Blocker, error) {
	if err := errors.Join(events.CheckNamespace(q.Pod.Namespace), events.CheckID(q.Operation)); err != nil {
		return nil, err
	}
	switch running, err := o.running(ctx, q.Pod.Namespace, q.Operation); {
	case err != nil:
		return nil, err
	case !running:
		// Its permit would count for nothing, and an eviction could take the same room.
		return &events.Blocker{
			Reason: "NoSuchOperation", Rule: events.OneBudget,
			Message: fmt.Sprintf("operation %s has ended or has no record, so it can hold no permit", q.Operation),
		}, nil
	}

	pod, err := kube.Find[corev1.Pod](ctx, o.env.Kube, q.Pod.Key())
	if pod == nil {
		return nil, err
	}
	if pod.UID != q.Pod.UID {
		return podChanged(pod.Name), nil
	}
	rules, err := o.surveyor.RulesOf(ctx, pod)
	if err != nil || rules.None() {
		return nil, err
	}
	return o.take(ctx, application{pod: pod, rules: rules, id: rand.Text(), operation: q.Operation, leaving: q.Leaving})
}

func (o *Office) evict(ctx context.Context, q wire.EvictQuestion) (wire.Consent, error) {
	refusal, err := o.Evict(ctx, Eviction{Pod: q.Pod.Key(), UID: q.Pod.UID, DryRun: q.DryRun})
	return wire.Consent{Granted: refusal == nil && err == nil, Wait: refusal}, err
}

// afford leaves out the implicit budgets, which let any one member go.
func (o *Office) afford(ctx context.Context, q wire.AffordQuestion) (wire.AffordAnswer, error) {
	if err := events.CheckNamespace(q.Namespace); err != nil {
		return wire.AffordAnswer{}, err
	}
	rules, err := o.surveyor.Everything(ctx, q.Namespace)
	if err != nil {
		return wire.AffordAnswer{}, err
	}
	pods := map[string]*corev1.Pod{}
	for _, name := range q.Leaving {
		if pods[name], err = kube.Find[corev1.Pod](ctx, o.env.Kube, bus.Key{Namespace: q.Namespace, Name: name}); err != nil {
			return wire.AffordAnswer{}, err
		}
	}
	for _, given := range rules.Budgets {
		// A pod that is missing at the moment may come back as one of the budget's.
		leaving := slices.DeleteFunc(slices.Clone(q.Leaving), func(name string) bool {
			return pods[name] != nil && !given.Spec.Selector.Matches(pods[name].Labels)
		})
		if len(leaving) == 0 {
			continue
		}
		b, err := o.surveyor.LookAt(ctx, rules, given, nil)
		if err != nil {
			return wire.AffordAnswer{}, err
		}
		if refusal := b.Afford(leaving); refusal != nil {
			return wire.AffordAnswer{Refusal: refusal}, nil
		}
	}
	return wire.AffordAnswer{}, nil
}
