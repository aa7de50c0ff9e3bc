package retire

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
)

func TestAVolumeGoesWithTheNodesUnlessOneThatStaysReachesIt(t *testing.T) {
	const disk, location = "storage.example.com/node", "storage.example.com/location"
	api := fake.NewClientBuilder().WithScheme(kube.Scheme)
	for name, place := range map[string]string{"going": "north", "staying": "north", "cordoned": "south"} {
		api.WithObjects(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{disk: name, location: place}},
			Spec:       corev1.NodeSpec{Unschedulable: name == "cordoned"},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	sh := &Shell{env: service.Env{Kube: api.Build()}}
	s := &situation{nodes: []*node{newNode("going", "a")}, staying: map[string][]*corev1.Node{}}

	for _, c := range []struct {
		key    string
		values []string
		goes   bool
	}{
		{disk, []string{"going"}, true},
		{disk, []string{"going", "cordoned"}, true},
		{disk, []string{"going", "staying"}, false},
		{location, []string{"north"}, false},
		{corev1.LabelTopologyZone, []string{"a"}, false},
	} {
		volume := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: c.key, Operator: corev1.NodeSelectorOpIn, Values: c.values}}}},
		}}}}
		goes, err := sh.goesWithNodes(t.Context(), s, volume)
		require.NoError(t, err)
		require.Equal(t, c.goes, goes, "%s in %v", c.key, c.values)
	}
}
