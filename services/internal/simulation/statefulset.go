package simulation

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/kube"
)

func newStatefulSet(name string, size int32, whenScaled appsv1.PersistentVolumeClaimRetentionPolicyType) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.StatefulSetSpec{
		Replicas: &size, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}, Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways},
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}}},
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled},
	}}
}

// runStatefulSets is one round of the StatefulSet controller and the garbage collector.
func (w *world) runStatefulSets() {
	for _, pod := range all[corev1.Pod](w) {
		if owner := kube.StatefulSetOf(pod); owner != "" {
			w.keepPod(pod, get[appsv1.StatefulSet](w, owner))
		}
	}
	for _, set := range all[appsv1.StatefulSet](w) {
		for _, name := range placesOf(set) {
			w.createPod(set, name)
		}
	}
}

// keepPod deletes a pod that has no place. The set may be nil.
func (w *world) keepPod(pod *corev1.Pod, set *appsv1.StatefulSet) {
	switch kept := set != nil && metav1.IsControlledBy(pod, set) && kube.Keeps(set, pod.Name); {
	case pod.DeletionTimestamp != nil:
		if claim := w.claimOf(pod.Name); !kept && claim != nil && deletesOwnVolumes(set) {
			w.api.delete(claim)
		}
		w.stopPod(pod)
	case !kept:
		w.api.delete(pod)
	case pod.Status.Phase != corev1.PodRunning:
		// The controller gives a pod that is Pending the claims that it lacks.
		if claim := w.claimOf(pod.Name); claim == nil {
			w.createClaim(set, pod.Name)
		} else if claim.DeletionTimestamp == nil && w.startPod(pod) {
			w.bind(claim)
			w.data.join(pod.Name, claim.UID)
		}
	}
}

func deletesOwnVolumes(set *appsv1.StatefulSet) bool {
	return set != nil && set.Spec.PersistentVolumeClaimRetentionPolicy != nil &&
		set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

func (w *world) createPod(set *appsv1.StatefulSet, name string) {
	claim := w.claimOf(name)
	if get[corev1.Pod](w, name) != nil || claim != nil && claim.DeletionTimestamp != nil || w.outside.worksOn("create", name) {
		return
	}
	if claim == nil {
		w.createClaim(set, name)
	}
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.OwnerReferences = name, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	pod.Labels[appsv1.StatefulSetPodNameLabel] = name
	if w.podHook(pod) == nil {
		w.api.create(withFinalizers(pod))
		return
	}
	w.outside.spawn("create", name, func(ctx context.Context) error {
		err := w.admitPod(ctx, pod, false)
		if w.reconciled = -1; err == nil {
			w.asKubernetes(func() { w.api.create(withFinalizers(pod)) })
		}
		return err
	})
}

// madeByTheController is how a claim from a template can be told from one that someone else made.
var madeByTheController = []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:accessModes":{}}}`)}}

func (w *world) createClaim(set *appsv1.StatefulSet, pod string) {
	claim := set.Spec.VolumeClaimTemplates[0].DeepCopy()
	claim.Name, claim.Labels, claim.ManagedFields = claimPrefix+pod, maps.Clone(set.Spec.Selector.MatchLabels), madeByTheController
	w.api.create(withFinalizers(claim))
}

func placesOf(set *appsv1.StatefulSet) (names []string) {
	for index := range kube.Size(set) {
		names = append(names, kube.PodName(set.Name, kube.FirstOrdinal(set)+index))
	}
	return names
}

// places returns the names of the pods that the StatefulSets are to have.
func (w *world) places() (names []string) {
	for _, set := range all[appsv1.StatefulSet](w) {
		names = append(names, placesOf(set)...)
	}
	return names
}

func (w *world) keeps(pod string) bool {
	return slices.ContainsFunc(all[appsv1.StatefulSet](w), func(set *appsv1.StatefulSet) bool { return kube.Keeps(set, pod) })
}
