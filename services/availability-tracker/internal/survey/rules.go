package survey

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Rules are what limits the disruption of a pod, as read live.
type Rules struct {
	// Budgets select it, and it is a member of Clusters.
	Budgets  []*v1alpha1.AvailabilityBudget
	Clusters []*v1alpha1.DataCluster

	namespace string
	// all are the namespace's budgets.
	all []*v1alpha1.AvailabilityBudget
	// hurried lets the given budgets' pods be read with up to [MaxLag].
	hurried bool
	ahead   Ahead
}

// Afresh returns the rules without what was read ahead, which holds only under its own version of the ledger.
func (r Rules) Afresh() Rules {
	r.ahead = Ahead{}
	return r
}

// None reports whether nothing limits the pod.
func (r Rules) None() bool { return len(r.Budgets) == 0 && len(r.Clusters) == 0 }

// Everything returns all budgets that users gave in a namespace.
func (s *Surveyor) Everything(ctx context.Context, namespace string) (Rules, error) {
	var list v1alpha1.AvailabilityBudgetList
	if err := s.env.Kube.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return Rules{}, fmt.Errorf("listing AvailabilityBudgets: %w", err)
	}
	all := kube.Pointers(list.Items)
	return Rules{Budgets: all, namespace: namespace, all: all}, nil
}

// RulesOf finds a pod's rules with no help from the facts.
func (s *Surveyor) RulesOf(ctx context.Context, pod *corev1.Pod) (Rules, error) {
	rules, err := s.Everything(ctx, pod.Namespace)
	if err != nil {
		return rules, err
	}
	rules.Budgets = selecting(rules.all, pod)
	return s.withClusters(ctx, rules, pod)
}

// KnownRulesOf is for evictions, which are in a hurry. It takes from the facts which budgets select the pod, and
// reads only those, so it costs the same however many a namespace has. That none selects it is never taken from the facts.
func (s *Surveyor) KnownRulesOf(ctx context.Context, pod *corev1.Pod, ahead Ahead) (Rules, error) {
	rules := Rules{namespace: pod.Namespace, hurried: true, ahead: ahead}
	for _, given := range s.known.BudgetsIn(pod.Namespace) {
		if live, read := ahead.budget(given.Name); read {
			given = live
		} else if given.Spec.Selector.Matches(pod.Labels) {
			var err error
			if given, err = kube.Find[v1alpha1.AvailabilityBudget](ctx, s.env.Kube, client.ObjectKeyFromObject(given)); err != nil {
				return rules, err
			}
		}
		if given != nil {
			rules.all = append(rules.all, given)
		}
	}
	if rules.Budgets = selecting(rules.all, pod); len(rules.Budgets) == 0 {
		return s.RulesOf(ctx, pod)
	}
	return s.withClusters(ctx, rules, pod)
}

func selecting(budgets []*v1alpha1.AvailabilityBudget, pod *corev1.Pod) []*v1alpha1.AvailabilityBudget {
	return slices.DeleteFunc(slices.Clone(budgets), func(b *v1alpha1.AvailabilityBudget) bool { return !b.Spec.Selector.Matches(pod.Labels) })
}

func (s *Surveyor) withClusters(ctx context.Context, rules Rules, pod *corev1.Pod) (Rules, error) {
	if kube.StatefulSetOf(pod) == "" && pod.Labels[v1alpha1.ClusterLabel] == "" {
		return rules, nil
	}
	var list v1alpha1.DataClusterList
	if err := s.env.Kube.List(ctx, &list, client.InNamespace(pod.Namespace)); err != nil {
		return rules, fmt.Errorf("listing DataClusters: %w", err)
	}
	rules.Clusters = slices.DeleteFunc(kube.Pointers(list.Items), func(c *v1alpha1.DataCluster) bool { return !kube.IsMember(c, pod) })
	return rules, nil
}
