package ui

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// nodeView counts its game servers and does not name them: that keeps a page's load apart from their number.
type nodeView struct {
	Name  string `json:"name"`
	Zone  string `json:"zone"`
	Ready bool   `json:"ready"`
	// Cordoned includes a node that an autoscaler is about to remove.
	Cordoned bool          `json:"cordoned,omitempty"`
	Retired  bool          `json:"retired,omitempty"`
	Pods     int           `json:"pods"`
	Members  []memberView  `json:"members,omitempty"`
	Servers  serverCounts  `json:"servers"`
	Fleets   []*fleetShare `json:"fleets,omitempty"`
}

type serverCounts struct {
	// Held servers are Allocated or Reserved, and so keep their node.
	Held  int `json:"held"`
	Ready int `json:"ready"`
	Other int `json:"other"`
}

func (c *serverCounts) add(state events.ServerState) {
	switch {
	case state.Held():
		c.Held++
	case state == events.ServerReady:
		c.Ready++
	default:
		c.Other++
	}
}

func (c serverCounts) total() int { return c.Held + c.Ready + c.Other }

type fleetShare struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	serverCounts
}

type memberView struct {
	Namespace   string `json:"namespace"`
	DataCluster string `json:"dataCluster"`
	v1alpha1.MemberStatus
	Node      string `json:"node,omitempty"`
	Available bool   `json:"available"`
	Warming   bool   `json:"warming,omitempty"`
	Operation string `json:"operation,omitempty"`
}

type dataClusterView struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Replicas  int32        `json:"replicas"`
	Targeted  int32        `json:"targeted"`
	Members   []memberView `json:"members"`
	// Trouble is why it is not Ready.
	Trouble string `json:"trouble,omitempty"`
}

type budgetView struct {
	Namespace string                          `json:"namespace"`
	Name      string                          `json:"name"`
	Spec      v1alpha1.AvailabilityBudgetSpec `json:"spec"`
	v1alpha1.AvailabilityBudgetStatus
	Trouble string `json:"trouble,omitempty"`
}

type warmingView struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node"`
	Message   string `json:"message"`
}

// clusterViews are keyed by namespace/name, and nodes by name.
type clusterViews struct {
	nodes        map[string]*nodeView
	dataClusters map[string]dataClusterView
	budgets      map[string]budgetView
	warming      map[string]warmingView
}

func (c *cluster) views() clusterViews {
	v := clusterViews{map[string]*nodeView{}, map[string]dataClusterView{}, map[string]budgetView{}, map[string]warmingView{}}
	for _, row := range c.nodes.All() {
		node := row.Value
		v.nodes[node.Name] = &nodeView{
			Name: node.Name, Zone: node.Labels[corev1.LabelTopologyZone], Ready: kube.IsNodeReady(node),
			Cordoned: node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, kube.IsParting), Retired: kube.IsRetired(node),
		}
	}
	couldBeMembers := map[string][]*corev1.Pod{}
	for _, row := range c.pods.All() {
		pod := row.Value
		if node := v.nodes[pod.Spec.NodeName]; node != nil {
			node.count(pod)
		}
		if condition := warming(pod); condition != nil {
			v.warming[row.Key.String()] = warmingView{pod.Namespace, pod.Name, pod.Spec.NodeName, condition.Message}
		}
		if !facts.IsGameServer(pod) {
			couldBeMembers[pod.Namespace] = append(couldBeMembers[pod.Namespace], pod)
		}
	}
	for _, row := range c.dataClusters.All() {
		view := viewDataCluster(row.Value, kube.Members(row.Value, couldBeMembers[row.Key.Namespace]))
		v.dataClusters[row.Key.String()] = view
		for _, member := range view.Members {
			if node := v.nodes[member.Node]; node != nil {
				node.Members = append(node.Members, member)
			}
		}
	}
	for _, row := range c.budgets.All() {
		v.budgets[row.Key.String()] = viewBudget(row.Key, row.Value)
	}
	return v
}

func (n *nodeView) count(pod *corev1.Pod) {
	if n.Pods++; !facts.IsGameServer(pod) {
		return
	}
	fleet, state := pod.Labels[v1alpha1.FleetLabel], events.ServerState(pod.Labels[v1alpha1.StateLabel])
	i := slices.IndexFunc(n.Fleets, func(f *fleetShare) bool { return f.Namespace == pod.Namespace && f.Name == fleet })
	if i < 0 {
		i, n.Fleets = len(n.Fleets), append(n.Fleets, &fleetShare{Namespace: pod.Namespace, Name: fleet})
	}
	n.Fleets[i].add(state)
	n.Servers.add(state)
}

func warming(pod *corev1.Pod) *corev1.PodCondition {
	if c := kube.PodCondition(pod, v1alpha1.AvailableCondition); c != nil && c.Reason == v1alpha1.ReasonWarming {
		return c
	}
	return nil
}

// viewDataCluster lists the members that have a pod, and then those that only the data system knows.
func viewDataCluster(d *v1alpha1.DataCluster, pods []*corev1.Pod) dataClusterView {
	members := []memberView{}
	for _, pod := range pods {
		members = append(members, memberView{
			MemberStatus: v1alpha1.MemberStatus{Name: pod.Name, State: "Unreported"},
			Node:         pod.Spec.NodeName, Available: kube.IsAvailable(pod), Warming: warming(pod) != nil,
		})
	}
	for _, status := range d.Status.Members {
		if i := slices.IndexFunc(members, func(m memberView) bool { return m.Name == status.Name }); i >= 0 {
			members[i].MemberStatus = status
		} else {
			members = append(members, memberView{MemberStatus: status})
		}
	}
	for i := range members {
		members[i].Namespace, members[i].DataCluster = d.Namespace, d.Name
		if intent := d.Status.Intent.Member(members[i].Name); intent != nil {
			members[i].Operation = intent.Operation
		}
	}
	return dataClusterView{d.Namespace, d.Name, d.Status.Replicas, d.Status.TargetedReplicas, members, trouble(d.Status.Conditions)}
}

func viewBudget(key bus.Key, b *v1alpha1.AvailabilityBudget) budgetView {
	view := budgetView{key.Namespace, key.Name, b.Spec, b.Status, trouble(b.Status.Conditions)}
	view.Conditions, view.Owners = nil, nil
	return view
}

func trouble(conditions []metav1.Condition) string {
	switch ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); {
	case ready == nil:
		return "Handover has not looked at it yet"
	case ready.Status != metav1.ConditionTrue:
		return ready.Message
	}
	return ""
}
