package facts_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestAMirrorOfSomePodsFollowsThemInAndOut(t *testing.T) {
	key, ofSet := bus.Key{Namespace: "demo", Name: "pod"}, []metav1.OwnerReference{{Kind: "StatefulSet", Name: "store", Controller: new(true)}}
	for name, c := range map[string]struct {
		mirror *bus.Table[*corev1.Pod]
		kept   metav1.ObjectMeta
	}{
		"a game server":       {facts.GameServers(), metav1.ObjectMeta{Labels: map[string]string{v1alpha1.FleetLabel: "arena"}}},
		"a labelled member":   {facts.NewMirror().Pods, metav1.ObjectMeta{Labels: map[string]string{v1alpha1.ClusterLabel: "store"}}},
		"a StatefulSet's pod": {facts.NewMirror().Pods, metav1.ObjectMeta{OwnerReferences: ofSet}},
	} {
		has := func(pod *corev1.Pod) bool {
			msg, err := facts.Pods.Message(t.Context(), key, pod)
			require.NoError(t, err)
			require.NoError(t, c.mirror.Apply(bus.Stored{Msg: msg}))
			return c.mirror.Has(key)
		}
		lookalike := metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.FleetLabel: "StatefulSet"}}
		for _, other := range []*corev1.Pod{nil, {}, {ObjectMeta: lookalike}} {
			require.True(t, has(&corev1.Pod{ObjectMeta: c.kept}), name)
			require.Error(t, c.mirror.Apply(bus.Stored{Msg: &nats.Msg{Subject: facts.Pods.Subject(key), Data: []byte("no fact")}}))
			require.True(t, c.mirror.Has(key), name)
			require.False(t, has(other), name)
		}
	}
}
