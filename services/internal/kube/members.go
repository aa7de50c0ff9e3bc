package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Size is the number of pods that a StatefulSet is to have.
func Size(set *appsv1.StatefulSet) int32 { return ptr.Deref(set.Spec.Replicas, 1) }

// FirstOrdinal is the ordinal of a StatefulSet's first pod.
func FirstOrdinal(set *appsv1.StatefulSet) int32 {
	if set.Spec.Ordinals == nil {
		return 0
	}
	return set.Spec.Ordinals.Start
}

// PodName names a StatefulSet's pod.
func PodName(set string, ordinal int32) string { return fmt.Sprintf("%s-%d", set, ordinal) }

// Ordinal returns the ordinal in a pod's name, if that is the name of one of the set's pods.
func Ordinal(set, pod string) (int32, bool) {
	number, named := strings.CutPrefix(pod, set)
	if !named {
		return 0, false
	}
	ordinal, err := strconv.ParseInt(strings.TrimPrefix(number, "-"), 10, 32)
	return int32(ordinal), err == nil && ordinal >= 0 && PodName(set, int32(ordinal)) == pod
}

// Keeps reports whether the StatefulSet, at its present size, has a place for the pod.
func Keeps(set *appsv1.StatefulSet, pod string) bool {
	ordinal, ok := Ordinal(set.Name, pod)
	return ok && ordinal >= FirstOrdinal(set) && ordinal < FirstOrdinal(set)+Size(set)
}

// StatefulSetOf names the StatefulSet that controls a pod, or returns "".
func StatefulSetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "StatefulSet" {
		return owner.Name
	}
	return ""
}

// IsMember reports whether a pod of the cluster's namespace is one of its members.
func IsMember(cluster *v1alpha1.DataCluster, pod *corev1.Pod) bool {
	return StatefulSetOf(pod) == cluster.Spec.StatefulSet || pod.Labels[v1alpha1.ClusterLabel] == cluster.Name
}

// ClusterOf returns the DataCluster, among those of a pod's namespace, that it is a member of, or nil.
func ClusterOf(clusters []*v1alpha1.DataCluster, pod *corev1.Pod) *v1alpha1.DataCluster {
	for _, cluster := range clusters {
		if IsMember(cluster, pod) {
			return cmp.Or(Adopter(clusters, StatefulSetOf(pod)), cluster)
		}
	}
	return nil
}

// Members picks the cluster's members out of pods, and sorts them by ordinal.
func Members(cluster *v1alpha1.DataCluster, pods []*corev1.Pod) []*corev1.Pod {
	members := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !IsMember(cluster, pod) })
	slices.SortFunc(members, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(members, func(a, b *corev1.Pod) bool { return a.Name == b.Name })
}

// ListMembers reads the cluster's members live. The StatefulSet may be nil.
func ListMembers(ctx context.Context, c client.Reader, cluster *v1alpha1.DataCluster, set *appsv1.StatefulSet) ([]*corev1.Pod, error) {
	var selectors []labels.Selector
	// A name that is too long for a label has no labelled members.
	if labelled, err := labels.ValidatedSelectorFromSet(labels.Set{v1alpha1.ClusterLabel: cluster.Name}); err == nil {
		selectors = append(selectors, labelled)
	}
	if set != nil {
		own, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
		if err != nil {
			return nil, fmt.Errorf("the selector of StatefulSet %s: %w", set.Name, err)
		}
		selectors = append(selectors, own)
	}
	var pods []*corev1.Pod
	var version string
	for _, selector := range selectors {
		list, err := listSince(ctx, c, client.ListOptions{Namespace: cluster.Namespace, LabelSelector: selector}, version)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of %s: %w", cluster.Name, err)
		}
		pods, version = append(pods, Pointers(list.Items)...), list.ResourceVersion
	}
	return Members(cluster, pods), nil
}

// cachePatience is how long the API server's cache gets to reach a version. Before
// Kubernetes 1.31 it can lag by seconds while no pod changes.
const cachePatience = 200 * time.Millisecond

// listSince lists pods as of the version or later, which spares it the 100 ms that a
// consistent list can wait for etcd. With no version, or failing that, the list is consistent.
func listSince(ctx context.Context, c client.Reader, options client.ListOptions, version string) (*corev1.PodList, error) {
	if version != "" {
		briefly, cancel := context.WithTimeout(ctx, cachePatience)
		defer cancel()
		list, since := &corev1.PodList{}, options
		since.Raw = &metav1.ListOptions{ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
		if c.List(briefly, list, &since) == nil {
			return list, nil
		}
	}
	list := &corev1.PodList{}
	return list, c.List(ctx, list, &options)
}

// Pointers returns a pointer to each item of a list.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

// IsReady reports whether a pod is ready and not on its way out.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// UserBlacklist returns the annotation by which a user asks for the pod to be evacuated, or "".
func UserBlacklist(pod *corev1.Pod) string {
	switch {
	case pod.Annotations[v1alpha1.YugabyteBlacklistAnnotation] == "true":
		return v1alpha1.YugabyteBlacklistAnnotation
	case pod.Annotations[v1alpha1.BlacklistAnnotation] == "true" && pod.Annotations[v1alpha1.OperationAnnotation] == "":
		return v1alpha1.BlacklistAnnotation
	}
	return ""
}

// Adopter returns the one DataCluster, among those of a namespace, that manages
// the named StatefulSet: the one that has adopted it already, or else the oldest.
func Adopter(clusters []*v1alpha1.DataCluster, set string) *v1alpha1.DataCluster {
	rivals := slices.DeleteFunc(slices.Clone(clusters), func(c *v1alpha1.DataCluster) bool { return c.Spec.StatefulSet != set })
	if len(rivals) == 0 {
		return nil
	}
	return slices.MinFunc(rivals, func(a, b *v1alpha1.DataCluster) int {
		// An empty selector, of one that has not adopted it, sorts last.
		return cmp.Or(cmp.Compare(b.Status.Selector, a.Status.Selector),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}
