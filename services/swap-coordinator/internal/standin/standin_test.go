package standin

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// scene is a replacement that is about to drop its stand-in, and the bus on which the syncer answers for that.
type scene struct {
	bus.Store
	cluster *v1alpha1.DataCluster
	swap    *v1alpha1.SwapStatus
	set     *appsv1.StatefulSet
	pod     *corev1.Pod
	empty   bool
	doubt   string
}

func (s *scene) Ask(ctx context.Context, question *nats.Msg) (*nats.Msg, error) {
	return wire.Prove.Responder(func(context.Context, wire.ProofQuestion) (wire.ProofAnswer, error) {
		return wire.ProofAnswer{Empty: s.empty, KeepVolumes: s.doubt}, nil
	}).Answer(ctx, question)
}

func newScene(t *testing.T) *scene {
	s := &scene{empty: true, swap: &v1alpha1.SwapStatus{
		Identity: v1alpha1.Identity{LogicalID: "db-1"}, Replacement: &v1alpha1.Replacement{Stage: v1alpha1.StageDropping, StandIn: "in"},
	}}
	s.cluster = &v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: "db"}, Status: v1alpha1.DataClusterStatus{
		Operation: &v1alpha1.OperationStatus{ID: "op", Target: "db-1", Phase: v1alpha1.PhaseCommitted, Swap: s.swap},
		Intent:    v1alpha1.Intent{Members: []v1alpha1.MemberIntent{{Name: "in-1", Goal: v1alpha1.GoalForgotten}}},
	}}
	s.pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: "in-1"}}
	var err error
	s.set, err = build(s.cluster, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}})
	require.NoError(t, err)
	return s
}

func TestAStandInIsDeletedOnlyIfItHoldsNothing(t *testing.T) {
	known := func(s *scene) { s.cluster.Status.Intent.Members[0].Goal, s.empty = v1alpha1.GoalEmpty, false }
	for name, c := range map[string]struct {
		change  func(*scene)
		deleted bool
	}{
		"forgotten and proven":     {func(*scene) {}, true},
		"not proven":               {func(s *scene) { s.empty = false }, false},
		"its volumes are in doubt": {func(s *scene) { s.doubt = "it is down" }, false},
		"and marked to be kept":    {func(s *scene) { s.doubt, s.cluster.Status.Intent.Members[0].KeepVolumes = "it is down", true }, true},
		"too early":                {func(s *scene) { s.swap.Replacement.Stage = v1alpha1.StageMovingBack }, false},
		"it holds the slot":        {func(s *scene) { s.cluster.Status.Slots = []v1alpha1.Slot{{LogicalID: "db-1", Member: "in-1"}} }, false},
		"another operation's":      {func(s *scene) { s.set.Annotations[v1alpha1.OperationAnnotation] = "other" }, false},
		"someone has enlarged it":  {func(s *scene) { s.set.Spec.Replicas = new(int32(2)) }, false},
		"not forgotten":            {known, false},
		"undone, with no node":     {func(s *scene) { known(s); s.swap.Undoing = "cancelled" }, true},
		"undone, but on a node":    {func(s *scene) { known(s); s.swap.Undoing, s.pod.Spec.NodeName = "cancelled", "node" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.change(s)
			api := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(s.cluster, s.set, s.pod).Build()
			keeper := AddTo(&service.Parts{}, service.Env{Bus: s, Kube: api, Metrics: prometheus.NewRegistry()})
			consent, err := keeper.drop(t.Context(), wire.OperationRef{Namespace: "demo", ID: "op"})
			require.Equal(t, c.deleted, consent.Granted, "%v", err)
			left, err := kube.Find[appsv1.StatefulSet](t.Context(), api, client.ObjectKeyFromObject(s.set))
			require.NoError(t, err)
			require.Equal(t, c.deleted, left == nil)
		})
	}
}

func TestAStandInThatWritesToItsNodeNeverSharesItWithTheMember(t *testing.T) {
	for _, readOnly := range []bool{false, true} {
		s, original := newScene(t), &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
		original.Spec.Template.Spec = corev1.PodSpec{
			Volumes:    []corev1.Volume{{Name: "disk", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}}},
			Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "disk", ReadOnly: readOnly}}}},
		}
		s.swap.Source, s.swap.Twin, s.swap.Replacement.Node = "db-1", "in-1", "node"
		set, err := build(s.cluster, original)
		require.NoError(t, err)
		affinity := set.Spec.Template.Spec.Affinity
		if readOnly {
			require.Nil(t, affinity.PodAntiAffinity)
			continue
		}
		require.NotNil(t, affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		require.Equal(t, []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{appsv1.StatefulSetPodNameLabel: "db-1"}},
		}}, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
}
