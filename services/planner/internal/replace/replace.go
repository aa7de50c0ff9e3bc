// Package replace is the plan that makes a StatefulSet's member again, with empty volumes. An ordinal
// can have no twin, so this is two swaps through a stand-in. After the first commit it only goes forward.
package replace

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/services/planner/internal/swap"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Procedure implements [datacluster.Procedure] for one member.
type Procedure struct{ datacluster.OnMember }

func (Procedure) Verb() events.Verb { return events.VerbReplace }

// Wishes asks for each pod that a user has annotated. The annotation goes with the pod.
func (Procedure) Wishes(v *datacluster.View) []events.Request {
	var wishes []events.Request
	for _, pod := range v.Pods {
		if annotated(pod) && pod.DeletionTimestamp == nil {
			wish := events.Replace(pod.Namespace, pod.Name)
			wish.ID, wish.Source = datacluster.WishID(wish.Verb, pod.Name, string(pod.UID)), record.SourceAnnotation
			wishes = append(wishes, wish)
		}
	}
	return wishes
}

func annotated(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.ReplaceAnnotation] == "true" }

func (Procedure) Propose(v *datacluster.View, request events.Request) (datacluster.Proposal, *events.Blocker) {
	if refusal := cmp.Or(swap.CannotLeave(v, request.Target), refuse(v, request)); refusal != nil {
		return datacluster.Proposal{}, refusal
	}
	standIn := roster.StandInName(v.StatefulSet.Name, request.ID)
	proposal := swap.Proposal(v, request, standInPod(v, standIn, request.Target))
	proposal.Swap.Replacement = &v1alpha1.Replacement{
		Stage: v1alpha1.StageMovingOut, StandIn: standIn, StorageClass: request.Data.StorageClass, Size: request.Data.Size,
	}
	return proposal, nil
}

// standInPod has the member's ordinal, which some applications read.
func standInPod(v *datacluster.View, standIn, member string) string {
	ordinal, _ := kube.Ordinal(v.Cluster.Spec.StatefulSet, member)
	return kube.PodName(standIn, ordinal)
}

func refuse(v *datacluster.View, request events.Request) *events.Blocker {
	set := v.StatefulSet
	switch {
	case !kube.Keeps(set, request.Target):
		return &events.Blocker{
			Reason: "NotInStatefulSet", Message: fmt.Sprintf("%s is no pod of StatefulSet %s, so Handover cannot make it again", request.Target, set.Name),
			Remedy: "bring a twin, and use: handover swap " + request.Target + " --in TWIN",
		}
	case set.Spec.Template.Spec.NodeName != "":
		return &events.Blocker{
			Reason: "NodeNamed", Message: "the pod template names a node, and such a pod cannot be held back while it gets new claims",
			Remedy: "use a nodeSelector in place of nodeName",
		}
	case len(validation.IsValidLabelValue(v.Cluster.Name)) > 0:
		return &events.Blocker{
			Reason: "NameTooLong", Message: "a stand-in joins by a label, and the DataCluster's name does not fit in one",
			Remedy: "make the DataCluster again with a name of up to 63 characters",
		}
	case len(set.Spec.VolumeClaimTemplates) == 0 && (request.Data.StorageClass != "" || request.Data.Size != ""):
		return &events.Blocker{
			Reason: "NoClaims", Message: "StatefulSet " + set.Name + " has no volume claim templates", Remedy: "leave out the storage class and the size",
		}
	case request.Source == record.SourceAnnotation && set.Spec.Template.Annotations[v1alpha1.ReplaceAnnotation] != "":
		return &events.Blocker{
			Reason: "AnnotationInTemplate", Message: "the pod template has the annotation " + v1alpha1.ReplaceAnnotation + ", so each new pod would be replaced again",
			Remedy: "take it out, and use: handover replace --all " + v.Cluster.Name,
		}
	}
	return nil
}

// Prepare implements [datacluster.Preparer].
func (Procedure) Prepare(s *datacluster.Situation, request events.Request, proposal *datacluster.Proposal) datacluster.Action {
	if s.Claims == nil {
		return datacluster.ReadClaims{}
	}
	if a := swap.Match(s, request, proposal); a != nil {
		return a
	}
	r, match := proposal.Swap.Replacement, s.Matches[request.Target]
	r.Node, r.NodeZone, r.Claims = match.Node, match.NodeZone, newClaims(s, request)
	proposal.Refusal = cmp.Or(proposal.Refusal, sharedClaim(s))
	for _, wanted := range r.Claims {
		old := s.Claim(kube.ClaimName(wanted.Template, request.Target))
		if size, err := resource.ParseQuantity(wanted.Size); err == nil && old != nil && size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 {
			proposal.Warnings = append(slices.Clip(proposal.Warnings), fmt.Sprintf("claim %s shrinks from %s to %s, and Handover does not check that the data fits",
				old.Name, old.Spec.Resources.Requests.Storage(), wanted.Size))
		}
	}
	return nil
}

// newClaims follows the request, then the member's present claim, and last the template: a volume that was expanded or moved stays so.
func newClaims(s *datacluster.Situation, request events.Request) (claims []v1alpha1.ReplacedClaim) {
	for _, template := range s.StatefulSet.Spec.VolumeClaimTemplates {
		claim, spec := v1alpha1.ReplacedClaim{Template: template.Name}, template.Spec
		if old := s.Claim(kube.ClaimName(template.Name, request.Target)); old != nil {
			claim.UID, claim.Volume, spec = old.UID, old.Spec.VolumeName, old.Spec
		}
		claim.StorageClass, claim.Size = spec.StorageClassName, cmp.Or(request.Data.Size, spec.Resources.Requests.Storage().String())
		claim.AttributesClass = ptr.Deref(spec.VolumeAttributesClassName, "")
		if class := request.Data.StorageClass; class != "" && !ptr.Equal(&class, claim.StorageClass) {
			claim.StorageClass, claim.AttributesClass = &class, "" // Another class may have another CSI driver.
		}
		claims = append(claims, claim)
	}
	return claims
}

// sharedClaim refuses a template in which the stand-in would write to the member's own volume.
func sharedClaim(s *datacluster.Situation) *events.Blocker {
	for _, volume := range s.StatefulSet.Spec.Template.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		templated := slices.ContainsFunc(s.StatefulSet.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == volume.Name })
		if source == nil || source.ReadOnly || templated {
			continue
		}
		if claim := s.Claim(source.ClaimName); claim != nil && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
			return &events.Blocker{
				Reason: "SharedClaim", Message: "the pod template mounts the claim " + claim.Name + " by name, so a stand-in would write to it too",
				Remedy: "bring a twin with a claim of its own, and use: handover swap",
			}
		}
	}
	return nil
}

func (Procedure) Describe(v *datacluster.View, op v1alpha1.OperationStatus, _ []v1alpha1.MemberIntent) events.Plan {
	r := op.Swap.Replacement
	where, volumes := "", "keep its old volumes"
	if r.NodeZone != "" {
		where = " in zone " + r.NodeZone
	}
	if v.Cluster.Spec.Volumes.WhenScaled == v1alpha1.DeleteVolumes {
		volumes = "delete its old volumes"
	}
	plan := events.Plan{Leaving: []string{op.Target}, Joining: []string{op.Target}, Steps: []string{
		fmt.Sprintf("replace %s through the stand-in %s%s", op.Target, r.StandIn, where),
		"swap it for the stand-in; after that commit there is no way back",
		fmt.Sprintf("prove it empty, stop it, %s, and start it%s with new ones", volumes, where),
		"swap the stand-in for it, prove that empty, and remove it",
	}}
	if r.StorageClass != "" || r.Size != "" {
		plan.Warnings = []string{"the StatefulSet's claim templates stay as they are, so a member that it adds later gets the old class and size"}
	}
	if kube.WritesToHost(&v.StatefulSet.Spec.Template.Spec) {
		plan.Warnings = append(plan.Warnings, "its pods write to a hostPath, which Handover never empties, so the new member needs a node apart from the stand-in's")
	}
	plan.Warnings = append(plan.Warnings, kube.PreemptionWarning(v.Pod(op.Target))...)
	return plan
}

func (Procedure) Overtaken(s *datacluster.Situation) string {
	if mark := s.Mark(); mark != nil && mark.Swap.Undoing != "" {
		return mark.Swap.Undoing
	}
	if pod := s.Pod(s.Op.Target); s.Op.Request.Source == record.SourceAnnotation && pod != nil && !annotated(pod) {
		return "pod " + pod.Name + " no longer has the annotation " + v1alpha1.ReplaceAnnotation
	}
	return swap.Overdue(s)
}
