// Package survey finds a pod's budgets, and fills each with its pods and their owners' scales: live for a decision, or from the facts for a report.
package survey

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/availability-tracker/internal/budget"
	"github.com/handover-dev/handover/services/availability-tracker/internal/ledger"
	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Surveyor makes surveys.
type Surveyor struct {
	env         service.Env
	known       *facts.Workloads
	stopwatches *window.Stopwatches
	lister      *lister
	*index
}

// AddTo returns a surveyor that follows the mirror, and adds the loop that it needs.
func AddTo(parts *service.Parts, env service.Env, known *facts.Workloads, stopwatches *window.Stopwatches) *Surveyor {
	s := &Surveyor{env: env, known: known, stopwatches: stopwatches, lister: newLister(env, known.Budgets), index: newIndex(known)}
	parts.Loops = append(parts.Loops, s.lister.renewing)
	return s
}

// describer turns the pods of one namespace into what budgets count.
type describer struct {
	*Surveyor
	namespace string
	// given are all budgets of the namespace, as any of them may set a pod's window.
	given  []*v1alpha1.AvailabilityBudget
	owners window.Owners
}

// fill gives a budget its pods, and the scales of their owners, of the remembered ones, and of those whose pods have just left it.
func (d describer) fill(b budget.Budget, pods []*corev1.Pod, remembered []v1alpha1.Workload, permits []ledger.Permit) (budget.Budget, error) {
	d.given = mightSelect(d.given, pods)
	workloads := map[v1alpha1.Workload]bool{}
	for _, pod := range pods {
		described, err := d.describe(pod, b.TopologyKey)
		if err != nil {
			return b, err
		}
		b.Pods, workloads[described.Owner] = append(b.Pods, described), true
	}
	slices.SortFunc(b.Pods, func(p, q budget.Pod) int { return cmp.Compare(p.Name, q.Name) })
	for _, workload := range remembered {
		workloads[workload] = true
	}
	for _, permit := range permits {
		if permit.Under(b.ID()) {
			workloads[permit.Owner] = true
		}
	}

	b.Scales = map[v1alpha1.Workload]budget.Scale{}
	for _, workload := range Sorted(workloads) {
		owner, err := d.owners(d.namespace, workload)
		if err != nil {
			return b, err
		}
		if owner != nil {
			b.Scales[workload] = budget.Scale{Size: owner.Scale, FirstOrdinal: owner.FirstOrdinal}
		}
	}
	return b, nil
}

// mightSelect leaves out the budgets that want a label which none of the pods has. It spares matching every pod with every budget.
func mightSelect(budgets []*v1alpha1.AvailabilityBudget, pods []*corev1.Pod) []*v1alpha1.AvailabilityBudget {
	type label struct{ key, value string }
	present := map[label]bool{}
	for _, pod := range pods {
		for key, value := range pod.Labels {
			present[label{key, value}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(budgets), func(b *v1alpha1.AvailabilityBudget) bool {
		for key, value := range b.Spec.Selector.MatchLabels {
			if !present[label{key, string(value)}] {
				return true
			}
		}
		return false
	})
}

func (d describer) describe(pod *corev1.Pod, topologyKey string) (budget.Pod, error) {
	owner, err := d.owners.Of(pod)
	if err != nil {
		return budget.Pod{}, err
	}
	w := window.Of(pod, d.given, owner)
	described := budget.Pod{Name: pod.Name, UID: pod.UID, State: stateOf(pod, w)}
	if described.State != budget.Available {
		described.Needs, described.Problem = d.stopwatches.Remaining(pod, w), w.Problem
	}
	if owner != nil {
		described.Owner = owner.Workload
	} else if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		described.Owner = v1alpha1.Workload{Kind: controller.Kind, Name: controller.Name}
	}
	if topologyKey != "" && pod.Spec.NodeName != "" {
		described.Domain = d.domain(pod.Spec.NodeName, topologyKey)
	}
	return described, nil
}

// domain takes a node that lacks the label, or that is not known yet, for a domain of its own. That never joins two.
func (d describer) domain(nodeName, topologyKey string) string {
	if node := d.known.Node(nodeName); node != nil && node.Labels[topologyKey] != "" {
		return node.Labels[topologyKey]
	}
	return "node " + nodeName
}

func stateOf(pod *corev1.Pod, w window.Window) budget.State {
	switch {
	case pod.DeletionTimestamp != nil: // First, as the kubelet gives it a final phase before it goes.
		return budget.Terminating
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return budget.Finished
	case w.PassedBy(pod):
		return budget.Available
	case kube.IsReady(pod):
		return budget.Warming
	case pod.Status.Phase == corev1.PodPending:
		return budget.Pending
	}
	return budget.Down
}

// IsRunning reports whether the pod has anything to disrupt.
func IsRunning(pod *corev1.Pod) bool { return stateOf(pod, window.Window{}).Running() }

// Sorted returns the workloads among a map's keys, in order.
func Sorted[V any](workloads map[v1alpha1.Workload]V) []v1alpha1.Workload {
	return slices.SortedFunc(maps.Keys(workloads), func(a, b v1alpha1.Workload) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// StatefulSetOf returns the owner whose pods a cluster always expects.
func StatefulSetOf(cluster *v1alpha1.DataCluster) v1alpha1.Workload {
	return v1alpha1.Workload{Kind: "StatefulSet", Name: cluster.Spec.StatefulSet}
}
