package replace

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestANewClaimKeepsItsAttributesWhileItKeepsItsClass(t *testing.T) {
	template := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	s := &datacluster.Situation{Claims: []*corev1.PersistentVolumeClaim{{
		ObjectMeta: metav1.ObjectMeta{Name: "data-db-0"},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new("default"), VolumeAttributesClassName: new("gold")},
	}}}
	s.StatefulSet = &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{VolumeClaimTemplates: []corev1.PersistentVolumeClaim{template}}}
	for class, want := range map[string]*string{"": new("gold"), "default": new("gold"), "other": nil} {
		request := events.Replace("demo", "db-0")
		request.Data.StorageClass = class
		spec, err := kube.NewClaimSpec(template, newClaims(s, request)[0])
		require.NoError(t, err)
		require.Equal(t, want, spec.VolumeAttributesClassName, "with class %q", class)
	}
}

func TestTheCoordinatorIsToldWhereAMembersVolumesAre(t *testing.T) {
	s := &datacluster.Situation{Claims: []*corev1.PersistentVolumeClaim{{
		ObjectMeta: metav1.ObjectMeta{Name: "data-db-0"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"},
	}}}
	s.Cluster = &v1alpha1.DataCluster{}
	s.StatefulSet = &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}}}
	next := func() datacluster.Action { return Procedure{}.Prepare(s, events.Replace("demo", "db-0"), nil) }
	require.Equal(t, datacluster.ReadVolume{Name: "pv"}, next())

	s.Volumes = map[string]*corev1.PersistentVolume{"pv": {Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{
		Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"node"}},
			{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}},
		}}}},
	}}}}
	require.Equal(t, datacluster.AskMatch{Question: wire.MatchQuestion{Source: "db-0", Node: "node", Zone: "a"}}, next())
}
