package facts

import (
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Fields are copied by name, never dropped by name: commands, environments and
// other people's annotations can hold secrets (rule StayInNamespace).

// DataClusters are reported whole, but for their metadata.
var DataClusters = Kind[v1alpha1.DataCluster, *v1alpha1.DataCluster]{
	Name:    "datacluster",
	NewList: func() client.ObjectList { return &v1alpha1.DataClusterList{} },
	Trim: func(c *v1alpha1.DataCluster) *v1alpha1.DataCluster {
		return (&v1alpha1.DataCluster{ObjectMeta: trimMeta(c.ObjectMeta), Spec: c.Spec, Status: c.Status}).DeepCopy()
	},
}

// StatefulSets are reported without their pod template.
var StatefulSets = Kind[appsv1.StatefulSet, *appsv1.StatefulSet]{
	Name:    "statefulset",
	NewList: func() client.ObjectList { return &appsv1.StatefulSetList{} },
	Trim: func(s *appsv1.StatefulSet) *appsv1.StatefulSet {
		trimmed := &appsv1.StatefulSet{ObjectMeta: trimMeta(s.ObjectMeta), Spec: appsv1.StatefulSetSpec{
			Replicas: s.Spec.Replicas, Ordinals: s.Spec.Ordinals, Selector: s.Spec.Selector, ServiceName: s.Spec.ServiceName,
			MinReadySeconds: s.Spec.MinReadySeconds, PersistentVolumeClaimRetentionPolicy: s.Spec.PersistentVolumeClaimRetentionPolicy,
		}}
		for _, claim := range s.Spec.VolumeClaimTemplates {
			trimmed.Spec.VolumeClaimTemplates = append(trimmed.Spec.VolumeClaimTemplates,
				corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}})
		}
		return trimmed.DeepCopy()
	},
}

// Deployments are reported with their scale and their window.
var Deployments = Kind[appsv1.Deployment, *appsv1.Deployment]{
	Name:    "deployment",
	NewList: func() client.ObjectList { return &appsv1.DeploymentList{} },
	Trim: func(d *appsv1.Deployment) *appsv1.Deployment {
		spec := appsv1.DeploymentSpec{Replicas: d.Spec.Replicas, MinReadySeconds: d.Spec.MinReadySeconds}
		return (&appsv1.Deployment{ObjectMeta: identity(d.ObjectMeta), Spec: spec}).DeepCopy()
	},
}

// ReplicaSets are reported with their scale and their window.
var ReplicaSets = Kind[appsv1.ReplicaSet, *appsv1.ReplicaSet]{
	Name:    "replicaset",
	NewList: func() client.ObjectList { return &appsv1.ReplicaSetList{} },
	Trim: func(r *appsv1.ReplicaSet) *appsv1.ReplicaSet {
		spec := appsv1.ReplicaSetSpec{Replicas: r.Spec.Replicas, MinReadySeconds: r.Spec.MinReadySeconds}
		return (&appsv1.ReplicaSet{ObjectMeta: identity(r.ObjectMeta), Spec: spec}).DeepCopy()
	},
}

// DaemonSets are reported with their scale, which is in their status, and their window.
var DaemonSets = Kind[appsv1.DaemonSet, *appsv1.DaemonSet]{
	Name:    "daemonset",
	NewList: func() client.ObjectList { return &appsv1.DaemonSetList{} },
	Trim: func(d *appsv1.DaemonSet) *appsv1.DaemonSet {
		return (&appsv1.DaemonSet{
			ObjectMeta: identity(d.ObjectMeta),
			Spec:       appsv1.DaemonSetSpec{MinReadySeconds: d.Spec.MinReadySeconds},
			Status:     appsv1.DaemonSetStatus{DesiredNumberScheduled: d.Status.DesiredNumberScheduled},
		}).DeepCopy()
	},
}

// Budgets are reported whole, but for their metadata.
var Budgets = Kind[v1alpha1.AvailabilityBudget, *v1alpha1.AvailabilityBudget]{
	Name:    "availabilitybudget",
	NewList: func() client.ObjectList { return &v1alpha1.AvailabilityBudgetList{} },
	Trim: func(b *v1alpha1.AvailabilityBudget) *v1alpha1.AvailabilityBudget {
		return (&v1alpha1.AvailabilityBudget{ObjectMeta: trimMeta(b.ObjectMeta), Spec: b.Spec, Status: b.Status}).DeepCopy()
	},
}

// Nodes are reported with their labels, addresses, boot and kubelet version, and whether they are Ready and staying. Their heartbeats change none of that.
var Nodes = Kind[corev1.Node, *corev1.Node]{
	Name:    "node",
	NewList: func() client.ObjectList { return &corev1.NodeList{} },
	Trim: func(n *corev1.Node) *corev1.Node {
		trimmed := &corev1.Node{ObjectMeta: trimMeta(n.ObjectMeta)}
		trimmed.Spec.Unschedulable, trimmed.Status.Addresses = n.Spec.Unschedulable, n.Status.Addresses
		trimmed.Status.NodeInfo = corev1.NodeSystemInfo{BootID: n.Status.NodeInfo.BootID, KubeletVersion: n.Status.NodeInfo.KubeletVersion}
		for _, taint := range n.Spec.Taints {
			if kube.IsParting(taint) {
				trimmed.Spec.Taints = append(trimmed.Spec.Taints, corev1.Taint{Key: taint.Key, Effect: taint.Effect})
			}
		}
		for _, c := range n.Status.Conditions {
			if c.Type == corev1.NodeReady {
				trimmed.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status}}
			}
		}
		return trimmed.DeepCopy()
	},
}

// identity is all the metadata that is needed to follow a pod to its owner.
func identity(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion,
		DeletionTimestamp: m.DeletionTimestamp, OwnerReferences: m.OwnerReferences,
	}
}

func trimMeta(m metav1.ObjectMeta) metav1.ObjectMeta {
	annotations := maps.Clone(m.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return !strings.HasPrefix(key, "handover.dev/") && !strings.HasPrefix(key, "yb.com/")
	})
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, Generation: m.Generation,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp,
		Labels: m.Labels, Annotations: annotations, OwnerReferences: m.OwnerReferences, Finalizers: m.Finalizers,
	}
}
