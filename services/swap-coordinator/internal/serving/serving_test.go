package serving_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/serving"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func tell[T any, P interface {
	*T
	client.Object
}](t *testing.T, api client.Client, kind facts.Kind[T, P], table *bus.Table[P], object P) {
	require.NoError(t, api.Create(t.Context(), object))
	msg, err := kind.Message(t.Context(), client.ObjectKeyFromObject(object), kind.Of(object))
	require.NoError(t, err)
	require.NoError(t, table.Apply(bus.Stored{Msg: msg}))
}

// A twin that is installed as a second release of a chart brings a DataCluster of its own.
func TestATwinIsNotLabelledByTheDataClusterOfItsStatefulSet(t *testing.T) {
	api, known := fake.NewClientBuilder().WithScheme(kube.Scheme).Build(), facts.NewMirror()
	pods := map[string]*corev1.Pod{}
	for name, labels := range map[string]map[string]string{"db": nil, "new": {v1alpha1.ClusterLabel: "db", v1alpha1.LogicalIDKey: "db-0"}} {
		tell(t, api, facts.DataClusters, known.DataClusters, &v1alpha1.DataCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: name},
			Spec:       v1alpha1.DataClusterSpec{StatefulSet: name}, Status: v1alpha1.DataClusterStatus{Selector: "app=" + name},
		})
		pods[name] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "demo", Name: name + "-0", Labels: labels, OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Name: name, Controller: new(true)}},
		}}
		tell(t, api, facts.Pods, known.Pods, pods[name])
	}

	var parts service.Parts
	serving.AddTo(&parts, service.Env{Kube: api}, known)
	for name, want := range map[string]string{"db": "true", "new": ""} {
		_, err := parts.Loops[0].Reconcile(t.Context(), bus.Key{Namespace: "demo", Name: name})
		require.NoError(t, err)
		require.NoError(t, api.Get(t.Context(), client.ObjectKeyFromObject(pods[name]), pods[name]))
		require.Equal(t, want, pods[name].Labels[v1alpha1.ServingLabel], name)
	}
}
