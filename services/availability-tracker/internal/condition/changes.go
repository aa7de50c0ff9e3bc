package condition

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/handover-dev/handover/services/availability-tracker/internal/window"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// onSurroundingsChange calls changed with a namespace when the conditions of
// its pods may have changed though the pods have not. A new status or a new scale is no such change.
func onSurroundingsChange(known *facts.Workloads, changed func(namespace string)) {
	inNamespace := func(key bus.Key) { changed(key.Namespace) }
	onChangeOf(known.Budgets, func(b *v1alpha1.AvailabilityBudget) string { return fmt.Sprint(b.UID, b.Generation) }, inNamespace)
	onChangeOf(known.DataClusters, func(c *v1alpha1.DataCluster) string { return c.Spec.StatefulSet }, inNamespace)
	onChangeOf(known.Deployments, ownerGist, inNamespace)
	onChangeOf(known.ReplicaSets, ownerGist, inNamespace)
	onChangeOf(known.StatefulSets, ownerGist, inNamespace)
	onChangeOf(known.DaemonSets, ownerGist, inNamespace)
}

// onPodChange calls changed when a pod changes or, for one with the gate, its node's readiness does. Only those
// depend on their node, and a look at every pod for each node that comes or goes would grow with the square of the cluster.
func onPodChange(known *facts.Workloads, changed func(pod bus.Key)) {
	var mu sync.Mutex
	gated, nodeOf := map[string]sets.Set[bus.Key]{}, map[bus.Key]string{}
	known.Pods.OnChange(func(key bus.Key, pod *corev1.Pod) {
		defer changed(key)
		mu.Lock()
		defer mu.Unlock()
		if old, found := nodeOf[key]; found {
			if delete(nodeOf, key); gated[old].Delete(key).Len() == 0 {
				delete(gated, old)
			}
		}
		if node := pod.Spec.NodeName; known.Pods.Has(key) && kube.IsGated(pod) {
			if gated[node] == nil {
				gated[node] = sets.New[bus.Key]()
			}
			gated[node].Insert(key)
			nodeOf[key] = node
		}
	})
	onChangeOf(known.Nodes, func(n *corev1.Node) string { return fmt.Sprint(kube.IsNodeReady(n)) }, func(node bus.Key) {
		mu.Lock()
		pods := gated[node.Name].UnsortedList()
		mu.Unlock()
		// In order, so that a simulation's seed decides its run.
		slices.SortFunc(pods, func(a, b bus.Key) int { return cmp.Compare(a.String(), b.String()) })
		for _, pod := range pods {
			changed(pod)
		}
	})
}

func ownerGist[T any, P kube.Object[T]](object P) string {
	return fmt.Sprint(object.GetUID(), window.AsOwner(object).MinReadySeconds, len(object.GetOwnerReferences()))
}

// onChangeOf calls changed when an object comes or goes, or its gist changes.
func onChangeOf[T any](table *bus.Table[T], gist func(T) string, changed func(bus.Key)) {
	seen := map[bus.Key]string{} // A table calls its listeners one at a time.
	table.OnChange(func(key bus.Key, object T) {
		switch before, found := seen[key]; {
		case !table.Has(key):
			delete(seen, key)
		case found && before == gist(object):
			return
		default:
			seen[key] = gist(object)
		}
		changed(key)
	})
}
