package standin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/pin"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// build returns the stand-in for a replacement's member. It has no owner and retains its claims,
// so that no garbage collector ever removes it (rule NeverBlockOurselves).
func build(cluster *v1alpha1.DataCluster, original *appsv1.StatefulSet) (*appsv1.StatefulSet, error) {
	op := cluster.Status.Operation
	r := op.Swap.Replacement
	ordinal, _ := kube.Ordinal(original.Name, op.Target)
	own := map[string]string{v1alpha1.StandInLabel: r.StandIn}

	// It keeps the template's labels, for the Service that gives it a name, and for network policies.
	template := *original.Spec.Template.DeepCopy()
	metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.StandInLabel, r.StandIn)
	metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.ClusterLabel, cluster.Name)
	delete(template.Annotations, v1alpha1.ReplaceAnnotation)
	pin.Place(&template.ObjectMeta, &template.Spec, op.Swap)
	if kube.WritesToHost(&template.Spec) { // Two servers must not share a folder.
		keepFrom(&template.Spec, op.Target)
		if r.Node != "" {
			keepOff(&template.Spec, r.Node)
		}
	}

	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace, Name: r.StandIn, Labels: maps.Clone(own), Annotations: map[string]string{v1alpha1.OperationAnnotation: op.ID},
		},
		Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(1)), Ordinals: &appsv1.StatefulSetOrdinals{Start: ordinal}, Selector: &metav1.LabelSelector{MatchLabels: own},
			ServiceName: original.Spec.ServiceName, MinReadySeconds: original.Spec.MinReadySeconds, Template: template,
		},
	}
	for _, claim := range original.Spec.VolumeClaimTemplates {
		i := slices.IndexFunc(r.Claims, func(c v1alpha1.ReplacedClaim) bool { return c.Template == claim.Name })
		if i < 0 {
			return nil, fmt.Errorf("the claim template %s is newer than the operation", claim.Name)
		}
		spec, err := kube.NewClaimSpec(claim, r.Claims[i])
		if err != nil {
			return nil, err
		}
		set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Labels: claim.Labels, Annotations: claim.Annotations}, Spec: spec,
		})
	}
	return set, nil
}

// keepFrom works both ways: the scheduler also keeps the member's next pod off the stand-in's node.
func keepFrom(spec *corev1.PodSpec, member string) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	apart := cmp.Or(spec.Affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	apart.RequiredDuringSchedulingIgnoredDuringExecution = append(apart.RequiredDuringSchedulingIgnoredDuringExecution, corev1.PodAffinityTerm{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{appsv1.StatefulSetPodNameLabel: member}},
	})
	spec.Affinity.PodAntiAffinity = apart
}

func keepOff(spec *corev1.PodSpec, node string) {
	affinity := pin.NodeAffinity(spec)
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = append(terms[i].MatchFields, pin.NotOn(node)...)
	}
}
