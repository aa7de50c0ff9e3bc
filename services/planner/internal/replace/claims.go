package replace

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// renewClaims exchanges the claims of a member whose pod is held back, and returns nil when that is done.
func renewClaims(s *datacluster.Situation, m v1alpha1.MemberIntent, r *v1alpha1.Replacement) datacluster.Action {
	keep := m.KeepVolumes || s.Cluster.Spec.Volumes.WhenScaled != v1alpha1.DeleteVolumes
	if a := noteFates(s, m.Name, r, keep); a != nil {
		return a
	}
	var made []string
	for _, wanted := range r.Claims {
		name := kube.ClaimName(wanted.Template, m.Name)
		switch claim := s.Claim(name); {
		case claim == nil:
			return create(s, name, wanted)
		case claim.DeletionTimestamp != nil:
			return s.AwaitGone(claim)
		case claim.UID == wanted.UID:
			return release(s, claim, keep)
		case claim.Annotations[v1alpha1.OperationAnnotation] != s.Op.ID && !fits(claim, wanted):
			// The StatefulSet was quicker, or someone else was. Only the first is known to have made an empty one.
			return release(s, claim, keep || !madeByStatefulSet(claim))
		}
		made = append(made, name)
	}
	if len(made) == 0 {
		return nil
	}
	return s.Note(events.Step{Name: events.StepVolumesMade, Member: m.Name}, "made %s anew", record.List(made))
}

// noteFates says what becomes of the old volumes, while they can still be read.
func noteFates(s *datacluster.Situation, member string, r *v1alpha1.Replacement, keep bool) datacluster.Action {
	step := events.Step{Name: events.StepVolumesDeleted, Member: member}
	if keep {
		step.Name = events.StepVolumesKept
	}
	var fates []string
	for _, old := range r.Claims {
		volume, read := s.Volumes[old.Volume]
		switch {
		case old.Volume == "" || s.Op.Did(step.Name, member):
		case !read:
			return datacluster.ReadVolume{Name: old.Volume}
		case volume == nil:
		case keep:
			fates = append(fates, "PersistentVolume "+old.Volume+" is kept")
		case volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
			fates = append(fates, fmt.Sprintf("PersistentVolume %s stays by its reclaim policy, %s", old.Volume, volume.Spec.PersistentVolumeReclaimPolicy))
		default:
			fates = append(fates, "PersistentVolume "+old.Volume+" is deleted")
		}
	}
	if len(fates) == 0 {
		return nil
	}
	return s.Note(step, "the old claims of %s go: %s", member, record.List(fates))
}

// release deletes a claim, whose name the new one needs. A volume that is to be kept must first be told to outlive it.
func release(s *datacluster.Situation, claim *corev1.PersistentVolumeClaim, keep bool) datacluster.Action {
	if name := claim.Spec.VolumeName; keep && name != "" {
		volume, read := s.Volumes[name]
		if !read {
			return datacluster.ReadVolume{Name: name}
		}
		// A claim can name any volume. Only one that names it back is this namespace's.
		bound := volume != nil && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
		if bound && (volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain || volume.Annotations[v1alpha1.OperationAnnotation] != s.Op.ID) {
			return datacluster.RetainVolume{Volume: volume, Claim: claim}
		}
	}
	return datacluster.DeleteClaim{Claim: claim}
}

func create(s *datacluster.Situation, name string, wanted v1alpha1.ReplacedClaim) datacluster.Action {
	templates := s.StatefulSet.Spec.VolumeClaimTemplates
	i := slices.IndexFunc(templates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == wanted.Template })
	template := *templates[i].DeepCopy() // A StatefulSet's templates cannot change.
	spec, err := kube.NewClaimSpec(template, wanted)
	if err != nil {
		return s.Wait(events.Blocker{Reason: "InvalidSize", Message: "the size of claim " + name + ": " + err.Error()}, datacluster.Recheck)
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Op.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations}, Spec: spec,
	}
	for key, value := range s.StatefulSet.Spec.Selector.MatchLabels {
		metav1.SetMetaDataLabel(&claim.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.OperationAnnotation, s.Op.ID)
	return datacluster.CreateClaim{Claim: claim}
}

// fits reports whether a claim is of the class and the size that are wanted.
func fits(claim *corev1.PersistentVolumeClaim, wanted v1alpha1.ReplacedClaim) bool {
	size, err := resource.ParseQuantity(wanted.Size)
	class := claim.Spec.StorageClassName
	return err == nil && size.Cmp(*claim.Spec.Resources.Requests.Storage()) == 0 && (wanted.StorageClass == nil || class != nil && *class == *wanted.StorageClass)
}

func madeByStatefulSet(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(kube.SpecOwners(claim.ManagedFields, "accessModes"), "kube-controller-manager")
}
