package announce

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
)

func TestAPodWhoseFactWasLostIsNotGone(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: "web"}}
	key, conn := client.ObjectKeyFromObject(pod), bustest.Start(t, 1).Service("tracker")
	a := &announcer{env: service.Env{Bus: conn, Kube: fake.NewClientBuilder().WithObjects(pod).Build()}}
	isGone := func(key bus.Key) bool {
		gone, err := a.isGone(t.Context(), key)
		require.NoError(t, err)
		return gone
	}
	require.False(t, isGone(key))
	require.True(t, isGone(bus.Key{Namespace: "demo", Name: "other"}))

	deletion, err := facts.Pods.Message(t.Context(), key, nil)
	require.NoError(t, err)
	require.NoError(t, conn.Publish(t.Context(), deletion))
	require.True(t, isGone(key), "the watcher's word needs no live read")
}
