package retire

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// volumeOf returns nil for a claim that has none, and for one that someone has given up by deleting it.
func (sh *Shell) volumeOf(ctx context.Context, key bus.Key) (*corev1.PersistentVolume, error) {
	claim, err := kube.Find[corev1.PersistentVolumeClaim](ctx, sh.env.Kube, key)
	if claim == nil || claim.Spec.VolumeName == "" || claim.DeletionTimestamp != nil {
		return nil, err
	}
	return kube.Find[corev1.PersistentVolume](ctx, sh.env.Kube, bus.Key{Name: claim.Spec.VolumeName})
}

// goesWithNodes reports whether a volume's data would go with the nodes. A zone's does not, even with the zone's last node.
func (sh *Shell) goesWithNodes(ctx context.Context, s *situation, volume *corev1.PersistentVolume) (bool, error) {
	if local := kube.IsOnDisk(volume) && kube.IsPinned(volume); local || !kube.IsConfined(volume) {
		return local, nil
	}
	for _, term := range kube.Terms(volume) {
		candidates, err := sh.stayingFor(ctx, s, term)
		if err != nil || slices.ContainsFunc(candidates, func(n *corev1.Node) bool { return reaches(n, volume) }) {
			return false, err
		}
	}
	return true, nil
}

// stayingFor returns the nodes that stay and might satisfy a term. A large cluster has too many to read them all in each pass.
func (sh *Shell) stayingFor(ctx context.Context, s *situation, term corev1.NodeSelectorTerm) ([]*corev1.Node, error) {
	if len(term.MatchFields) > 0 {
		return nil, nil // It names one node.
	}
	selector := labels.NewSelector()
	for _, wanted := range term.MatchExpressions {
		if r, flaw := labels.NewRequirement(wanted.Key, selection.In, wanted.Values); flaw == nil && wanted.Operator == corev1.NodeSelectorOpIn {
			selector = selector.Add(*r)
		}
	}
	if _, read := s.staying[selector.String()]; !read {
		var list corev1.NodeList
		if err := s.nodeLists.list(ctx, sh.env.Kube, &list, client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return nil, fmt.Errorf("listing nodes: %w", err)
		}
		s.staying[selector.String()] = slices.DeleteFunc(kube.Pointers(list.Items), func(n *corev1.Node) bool { return !s.stays(n) })
	}
	return s.staying[selector.String()], nil
}

// noRoom says so if no node that takes pods can reach all of a member's volumes. Evicted, it would be missing until there is one.
func (sh *Shell) noRoom(ctx context.Context, p *pod) (*events.Blocker, error) {
	nodes, err := sh.listNodes(ctx)
	if err != nil || slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
		return kube.IsOpen(n) && n.Name != p.Spec.NodeName && !slices.ContainsFunc(p.volumes, func(v *corev1.PersistentVolume) bool { return !reaches(n, v) })
	}) {
		return nil, err
	}
	return &events.Blocker{Reason: "NoRoom", Rule: events.KeepReplication, Message: "no other node that takes pods can reach its volumes", Remedy: "add one in its zone"}, nil
}

func reaches(n *corev1.Node, volume *corev1.PersistentVolume) bool {
	return volumehelpers.CheckNodeAffinity(volume, n.Labels) == nil
}

// readVolumes finds the data that a node holds for pods which are not on it. One that is deleted
// from a cordoned node is made again, and then waits for that node, where no list of its pods shows it.
type readVolumes struct{}

func (readVolumes) apply(ctx context.Context, sh *Shell, s *situation) error {
	var list corev1.PersistentVolumeList
	if err := sh.env.Kube.List(ctx, &list); err != nil {
		return fmt.Errorf("listing volumes: %w", err)
	}
	bound := slices.DeleteFunc(kube.Pointers(list.Items), func(v *corev1.PersistentVolume) bool {
		return v.Status.Phase != corev1.VolumeBound || v.Spec.ClaimRef == nil || !kube.IsConfined(v)
	})
	for _, n := range s.nodes {
		n.volumes = &volumes{}
		for _, volume := range bound {
			claim := bus.Key{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
			if !reaches(n.Node, volume) || s.isInUse(claim) {
				continue
			}
			if tied, err := sh.goesWithNodes(ctx, s, volume); err != nil {
				return err
			} else if !tied {
				continue
			}
			waiting, err := sh.waiterFor(ctx, claim)
			if err != nil {
				return err
			}
			s.account(n, claim, waiting)
		}
	}
	return nil
}

// isInUse reports whether a pod that has yet to leave mounts the claim. That pod's fate then answers for it.
func (s *situation) isInUse(claim bus.Key) bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool {
		return slices.ContainsFunc(n.pods, func(p *pod) bool { return p.fate != events.FateStay && uses(p.Pod, claim) })
	})
}

// waiterFor names the pod that needs a claim and has no node, or that its StatefulSet has yet to make. It returns "" if there is none.
func (sh *Shell) waiterFor(ctx context.Context, claim bus.Key) (string, error) {
	var sets appsv1.StatefulSetList
	if err := sh.env.Kube.List(ctx, &sets, client.InNamespace(claim.Namespace)); err != nil {
		return "", fmt.Errorf("listing StatefulSets: %w", err)
	}
	for _, set := range kube.Pointers(sets.Items) {
		for _, template := range set.Spec.VolumeClaimTemplates {
			if name, ok := strings.CutPrefix(claim.Name, kube.ClaimName(template.Name, "")); ok && kube.Keeps(set, name) {
				return name, nil
			}
		}
	}
	var unplaced corev1.PodList
	if err := sh.env.Kube.List(ctx, &unplaced, client.InNamespace(claim.Namespace), client.MatchingFields{"spec.nodeName": ""}); err != nil {
		return "", fmt.Errorf("listing the pods that have no node: %w", err)
	}
	if i := slices.IndexFunc(unplaced.Items, func(p corev1.Pod) bool { return uses(&p, claim) }); i >= 0 {
		return unplaced.Items[i].Name, nil
	}
	return "", nil
}

func (s *situation) account(n *node, claim bus.Key, waiting string) {
	replaced := slices.ContainsFunc(s.clusters, func(c *v1alpha1.DataCluster) bool {
		return c.Namespace == claim.Namespace && replacedFrom(c) == n.Name && c.Status.Operation.Target == waiting
	})
	switch {
	case waiting == "":
		n.volumes.unused = append(n.volumes.unused, fmt.Sprintf("claim %s, which no pod waits for, has its data on %s and loses it with the node", claim, n.Name))
	case !replaced:
		n.volumes.stranded = append(n.volumes.stranded, events.Blocker{
			Reason: "VolumeStranded", Message: fmt.Sprintf("pod %s waits for %s, to which its claim %s is bound", waiting, n.Name, claim),
			Remedy: "uncordon the node so that it can start, and retire it again; or, if its data may be lost, delete that claim and the pod",
		})
	}
}

func uses(p *corev1.Pod, claim bus.Key) bool {
	return p.Namespace == claim.Namespace && slices.Contains(claimsOf(p), claim.Name)
}
