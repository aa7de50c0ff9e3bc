// Package live reads what the coordinator's answers rest on. It leaves the mirrors aside (rule LookBeforeDestroying).
package live

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Clusters reads the DataClusters of a namespace or, for "", of all.
func Clusters(ctx context.Context, c client.Reader, namespace string) ([]*v1alpha1.DataCluster, error) {
	var list v1alpha1.DataClusterList
	if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("listing DataClusters: %w", err)
	}
	return kube.Pointers(list.Items), nil
}

// Swapping reads the DataCluster on which an operation swaps members just now.
func Swapping(ctx context.Context, c client.Reader, ref wire.OperationRef) (*v1alpha1.DataCluster, *v1alpha1.SwapStatus, error) {
	clusters, err := Clusters(ctx, c, ref.Namespace)
	if err != nil {
		return nil, nil, err
	}
	for _, cluster := range clusters {
		if op := cluster.Status.Operation; op.Active() && op.ID == ref.ID && op.Swap != nil && op.Outcome == nil {
			return cluster, op.Swap, nil
		}
	}
	return nil, nil, fmt.Errorf("operation %s swaps no member now", ref.ID)
}

// Replacing is [Swapping] for an operation that must be a replacement.
func Replacing(ctx context.Context, c client.Reader, ref wire.OperationRef) (*v1alpha1.DataCluster, *v1alpha1.SwapStatus, error) {
	cluster, swap, err := Swapping(ctx, c, ref)
	if err == nil && swap.Replacement == nil {
		return nil, nil, fmt.Errorf("operation %s is no replacement", ref.ID)
	}
	return cluster, swap, err
}

// StatefulSet reads one of the cluster's namespace, and returns nil if there is none.
func StatefulSet(ctx context.Context, c client.Reader, cluster *v1alpha1.DataCluster, name string) (*appsv1.StatefulSet, error) {
	return kube.Find[appsv1.StatefulSet](ctx, c, client.ObjectKey{Namespace: cluster.Namespace, Name: name})
}

// Member is a pod and its node. Either may be nil.
type Member struct {
	Name string
	Pod  *corev1.Pod
	Node *corev1.Node
}

// ReadMember reads a pod of the cluster's namespace, and its node.
func ReadMember(ctx context.Context, c client.Reader, cluster *v1alpha1.DataCluster, name string) (m Member, err error) {
	m.Name = name
	m.Pod, err = kube.Find[corev1.Pod](ctx, c, client.ObjectKey{Namespace: cluster.Namespace, Name: name})
	if m.Pod != nil && m.Pod.Spec.NodeName != "" {
		m.Node, err = kube.Find[corev1.Node](ctx, c, client.ObjectKey{Name: m.Pod.Spec.NodeName})
	}
	return m, err
}
