package survey

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Look reads the budgets' pods and scales live (rule LookBeforeDestroying). Call it after reading the permits. They
// outlast their pods by more than [MaxAge], so a pod that has gone under one is either still listed there, or seen going here.
func (s *Surveyor) Look(ctx context.Context, rules Rules, permits []ledger.Permit) ([]budget.Budget, error) {
	var budgets []budget.Budget
	for _, given := range rules.Budgets {
		b, err := s.LookAt(ctx, rules, given, permits)
		if err != nil {
			return nil, err
		}
		budgets = append(budgets, b)
	}
	for _, cluster := range rules.Clusters {
		b, err := s.lookAtMembers(ctx, rules, cluster, permits)
		if err != nil {
			return nil, err
		}
		budgets = append(budgets, b)
	}
	return budgets, nil
}

// LookAt does so for one of the budgets.
func (s *Surveyor) LookAt(ctx context.Context, rules Rules, given *v1alpha1.AvailabilityBudget, permits []ledger.Permit) (budget.Budget, error) {
	pods, err := s.list(ctx, rules, given, permits)
	if err != nil {
		return budget.Budget{}, err
	}
	d := s.live(ctx, rules)
	d.owners = rules.ahead.ownersOf(given, pods, d.owners)
	return d.fill(budget.Given(given), pods, given.Status.Owners, permits)
}

func (s *Surveyor) list(ctx context.Context, rules Rules, given *v1alpha1.AvailabilityBudget, permits []ledger.Permit) ([]*corev1.Pod, error) {
	if pods, read := rules.ahead.pods(given); read {
		return pods, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(given.Spec.Selector.LabelSelector())
	if err != nil {
		return nil, fmt.Errorf("the selector of budget %s: %w", given.Name, err)
	}
	pods, err := s.lister.list(ctx, given.Namespace, selector, rules.hurried && onlyEvictions(permits))
	if err != nil {
		return nil, fmt.Errorf("listing the pods of budget %s: %w", given.Name, err)
	}
	return pods, nil
}

// onlyEvictions reports whether a list may be hurried. An operation's permit may be void
// from the instant that its pod is gone, so it leaves no time for any lag.
func onlyEvictions(permits []ledger.Permit) bool {
	return !slices.ContainsFunc(permits, func(p ledger.Permit) bool { return !p.Eviction() })
}

func (s *Surveyor) lookAtMembers(ctx context.Context, rules Rules, cluster *v1alpha1.DataCluster, permits []ledger.Permit) (budget.Budget, error) {
	b := budget.Implied(cluster)
	b.Superseded = len(rules.Budgets) > 0
	set, err := kube.Find[appsv1.StatefulSet](ctx, s.env.Kube, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.StatefulSet})
	if err != nil {
		return b, err
	}
	members, err := kube.ListMembers(ctx, s.env.Kube, cluster, set)
	if err != nil {
		return b, err
	}
	return s.live(ctx, rules).fill(b, members, []v1alpha1.Workload{StatefulSetOf(cluster)}, permits)
}

// live returns a describer that reads the owners, and so finds scales that are no older than the pods it is given.
func (s *Surveyor) live(ctx context.Context, rules Rules) describer {
	return describer{Surveyor: s, namespace: rules.namespace, given: rules.all, owners: once(window.LiveOwners(ctx, s.env.Kube))}
}

// once finds each owner of one namespace only once.
func once(find window.Owners) window.Owners {
	found := map[v1alpha1.Workload]*window.Owner{}
	return func(namespace string, workload v1alpha1.Workload) (*window.Owner, error) {
		owner, known := found[workload]
		if known {
			return owner, nil
		}
		owner, err := find(namespace, workload)
		if err == nil {
			found[workload] = owner
		}
		return owner, err
	}
}
