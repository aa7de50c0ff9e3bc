package pin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestAPodIsHeldBackOnlyWhileItsClaimsAreRenewed(t *testing.T) {
	for name, c := range map[string]struct {
		stage        v1alpha1.ReplacementStage
		outcome      *v1alpha1.Outcome
		pod          string
		stopped      types.UID
		pinned, held bool
		tolerates    bool
	}{
		"moving out":        {stage: v1alpha1.StageMovingOut, pod: "db-1"},
		"going round again": {stage: v1alpha1.StageMovingOut, pod: "db-1", stopped: "old", tolerates: true},
		"stopping":          {stage: v1alpha1.StageStopping, pod: "db-1", pinned: true, held: true},
		"renewing":          {stage: v1alpha1.StageRenewing, pod: "db-1", pinned: true, held: true},
		"moving back":       {stage: v1alpha1.StageMovingBack, pod: "db-1", stopped: "old", pinned: true},
		"another member":    {stage: v1alpha1.StageRenewing, pod: "db-0"},
		"it has failed":     {stage: v1alpha1.StageRenewing, pod: "db-1", outcome: &v1alpha1.Outcome{}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: "db"}, Spec: v1alpha1.DataClusterSpec{StatefulSet: "db"}}
			cluster.Status.Operation = &v1alpha1.OperationStatus{Target: "db-1", Phase: v1alpha1.PhaseCommitted, Outcome: c.outcome, Swap: &v1alpha1.SwapStatus{
				Identity: v1alpha1.Identity{LogicalID: "db-1", Zone: "zone-b"}, Replacement: &v1alpha1.Replacement{Stage: c.stage, Pod: c.stopped, NodeZone: "zone-b"},
			}}
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: "demo", Name: c.pod, OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Name: "db", Controller: new(true)}},
			}}
			api := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(cluster).Build()

			raw, err := json.Marshal(pod)
			require.NoError(t, err)
			response := (&Pinner{env: service.Env{Kube: api}}).admit(t.Context(), admission.Request{
				AdmissionRequest: admissionv1.AdmissionRequest{Namespace: "demo", Object: runtime.RawExtension{Raw: raw}},
			})
			require.True(t, response.Allowed)
			patch := fmt.Sprint(response.Patches)
			require.Equal(t, c.pinned, strings.Contains(patch, corev1.LabelTopologyZone+":zone-b"), patch)
			require.Equal(t, c.held, strings.Contains(patch, v1alpha1.ReplacingGate), patch)

			// One that was held back earlier is let go in the same cases, and keeps a gate that is not ours.
			theirs := corev1.PodSchedulingGate{Name: "example.com/quota"}
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{theirs, {Name: v1alpha1.ReplacingGate}}
			require.NoError(t, api.Create(t.Context(), pod))
			_, err = release(t.Context(), api, client.ObjectKeyFromObject(pod))
			require.NoError(t, err)
			require.NoError(t, api.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
			require.Equal(t, c.held, kube.AwaitsClaims(pod))
			require.Contains(t, pod.Spec.SchedulingGates, theirs)
			require.Equal(t, c.tolerates, len(pod.Spec.Tolerations) > 0)
		})
	}
}
