// Package serving keeps the label handover.dev/serving on the members that hold their logical id, and off all others.
//
// The labels stay when a DataCluster is deleted: taking them off would empty every Service that selects them.
package serving

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// AddTo has a service keep the labels.
func AddTo(parts *service.Parts, env service.Env, known *facts.Mirror) {
	loop := &service.Loop{Name: "serving", Wanted: known.DataClusters.Has, Reconcile: func(ctx context.Context, key bus.Key) (time.Duration, error) {
		cluster := known.DataClusters.Get(key)
		if cluster == nil {
			return 0, nil
		}
		// A twin whose own StatefulSet has a DataCluster too would be labelled by one and unlabelled by the other, for ever.
		members := slices.DeleteFunc(known.Members(cluster), func(pod *corev1.Pod) bool {
			joined := pod.Labels[v1alpha1.ClusterLabel]
			return joined != cluster.Name && known.DataClusters.Has(bus.Key{Namespace: key.Namespace, Name: joined})
		})
		for _, pod := range mislabelled(cluster, members) {
			if err := relabel(ctx, env.Kube, key, pod.Name); err != nil {
				return 0, err
			}
		}
		return 0, nil
	}}
	known.OnClusterChange(loop.Wake)
	parts.Loops = append(parts.Loops, loop)
}

// mislabelled puts those that lack the label first, so that a swap never leaves a Service with neither pod.
func mislabelled(cluster *v1alpha1.DataCluster, pods []*corev1.Pod) []*corev1.Pod {
	var lacking, idle []*corev1.Pod
	for _, pod := range pods {
		value, labelled := pod.Labels[v1alpha1.ServingLabel]
		switch isIdle := roster.IsIdle(cluster, pod); {
		case cluster.Status.Selector == "" || !kube.IsMember(cluster, pod): // It has not adopted its StatefulSet, and may never.
		case isIdle && labelled:
			idle = append(idle, pod)
		case !isIdle && value != "true":
			lacking = append(lacking, pod)
		}
	}
	return slices.Concat(lacking, idle)
}

// relabel decides again from live objects, as the facts may be from before a commit or from before a twin was declared.
func relabel(ctx context.Context, c client.Client, key bus.Key, name string) error {
	pod, err := kube.Find[corev1.Pod](ctx, c, bus.Key{Namespace: key.Namespace, Name: name})
	if err != nil || pod == nil {
		return err
	}
	cluster, err := kube.Find[v1alpha1.DataCluster](ctx, c, key)
	if err != nil || cluster == nil || len(mislabelled(cluster, []*corev1.Pod{pod})) == 0 {
		return err
	}
	return client.IgnoreNotFound(kube.Change(ctx, c, pod, func(pod *corev1.Pod) {
		if roster.IsIdle(cluster, pod) {
			delete(pod.Labels, v1alpha1.ServingLabel)
		} else {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.ServingLabel, "true")
		}
	}))
}
