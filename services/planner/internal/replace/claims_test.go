package replace

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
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
