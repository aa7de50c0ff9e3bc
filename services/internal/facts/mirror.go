package facts

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Mirror holds the facts about DataClusters and what they adopt.
type Mirror struct {
	DataClusters *bus.Table[*v1alpha1.DataCluster]
	StatefulSets *bus.Table[*appsv1.StatefulSet]
	Pods         *bus.Table[*corev1.Pod]
}

// NewMirror returns an empty mirror.
func NewMirror() *Mirror {
	couldBeMember := func(p *corev1.Pod) bool { return kube.StatefulSetOf(p) != "" || p.Labels[v1alpha1.ClusterLabel] != "" }
	return &Mirror{DataClusters: DataClusters.Table(), StatefulSets: StatefulSets.Table(), Pods: Pods.TableOf(couldBeMember, "StatefulSet", v1alpha1.ClusterLabel)}
}

// Feeds returns what must be fed for the mirror to fill.
func (m *Mirror) Feeds() []bus.Feed { return []bus.Feed{m.DataClusters, m.StatefulSets, m.Pods} }

// OnClusterChange calls changed for a DataCluster whenever it, a rival for its StatefulSet, that StatefulSet or a member changes.
func (m *Mirror) OnClusterChange(changed func(bus.Key)) {
	each := func(namespace string, concerned func(*v1alpha1.DataCluster) bool) {
		for _, key := range m.DataClusters.Where(namespace, concerned) {
			changed(key)
		}
	}
	m.DataClusters.OnChange(func(key bus.Key, cluster *v1alpha1.DataCluster) {
		changed(key)
		each(key.Namespace, func(c *v1alpha1.DataCluster) bool {
			return c.Name != key.Name && c.Spec.StatefulSet == cluster.Spec.StatefulSet
		})
	})
	m.StatefulSets.OnChange(func(key bus.Key, _ *appsv1.StatefulSet) {
		each(key.Namespace, func(c *v1alpha1.DataCluster) bool { return c.Spec.StatefulSet == key.Name })
	})
	m.Pods.OnChange(func(key bus.Key, pod *corev1.Pod) {
		each(key.Namespace, func(c *v1alpha1.DataCluster) bool { return kube.IsMember(c, pod) })
	})
}

// Clusters returns the DataClusters of a namespace.
func (m *Mirror) Clusters(namespace string) []*v1alpha1.DataCluster {
	return values(m.DataClusters.In(namespace))
}

// StatefulSet returns the StatefulSet that a cluster names, or nil.
func (m *Mirror) StatefulSet(cluster *v1alpha1.DataCluster) *appsv1.StatefulSet {
	return m.StatefulSets.Get(bus.Key{Namespace: cluster.Namespace, Name: cluster.Spec.StatefulSet})
}

// Members returns a cluster's pods, by ordinal.
func (m *Mirror) Members(cluster *v1alpha1.DataCluster) []*corev1.Pod {
	return kube.Members(cluster, values(m.Pods.In(cluster.Namespace)))
}

func values[T any](rows []bus.Row[T]) []T {
	all := make([]T, len(rows))
	for i, row := range rows {
		all[i] = row.Value
	}
	return all
}
