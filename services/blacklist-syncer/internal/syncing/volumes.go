package syncing

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
)

// tieToNode says why the pod's data might not follow it to another node, or returns "".
// Nothing shows which of its volumes has the data, so all that it can write to must follow.
func tieToNode(ctx context.Context, c client.Reader, pod *corev1.Pod) (string, error) {
	persistent := false
	for _, volume := range pod.Spec.Volumes {
		var tie string
		switch {
		case holdsConfiguration(volume) || onlyRead(pod, volume.Name):
			continue
		case volume.PersistentVolumeClaim != nil:
			var err error
			if tie, err = tieOfClaim(ctx, c, client.ObjectKey{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName}); err != nil {
				return "", err
			}
		default:
			tie = tieOfInline(volume.VolumeSource)
		}
		if tie != "" {
			return fmt.Sprintf("its volume %s %s", volume.Name, tie), nil
		}
		persistent = true
	}
	if !persistent {
		return "it has no persistent volume", nil
	}
	return "", nil
}

func holdsConfiguration(v corev1.Volume) bool {
	return v.ConfigMap != nil || v.Secret != nil || v.Projected != nil || v.DownwardAPI != nil || v.Image != nil
}

// onlyRead reports whether a volume is mounted, and read-only wherever it is.
func onlyRead(pod *corev1.Pod, volume string) (mounted bool) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range container.VolumeMounts {
			if mount.Name == volume && !mount.ReadOnly {
				return false
			}
			mounted = mounted || mount.Name == volume
		}
	}
	return mounted
}

func tieOfInline(source corev1.VolumeSource) string {
	switch {
	case source.NFS != nil, source.ISCSI != nil:
		return ""
	case source.EmptyDir != nil, source.Ephemeral != nil:
		return "ends with the pod"
	case source.HostPath != nil:
		return "is on its node's own disk"
	}
	return "is not known to outlast the pod"
}

func tieOfClaim(ctx context.Context, c client.Reader, key client.ObjectKey) (string, error) {
	const unbound = "has no PersistentVolume that shows where it is"
	claim, err := kube.Find[corev1.PersistentVolumeClaim](ctx, c, key)
	switch {
	case err != nil || claim == nil || claim.Spec.VolumeName == "":
		return unbound, err
	case claim.DeletionTimestamp != nil:
		return "is being deleted, and ends with the pod", nil
	}
	volume, err := kube.Find[corev1.PersistentVolume](ctx, c, client.ObjectKey{Name: claim.Spec.VolumeName})
	switch {
	case err != nil || volume == nil:
		return unbound, err
	case kube.IsOnDisk(volume):
		return "is on its node's own disk", nil
	case kube.IsPinned(volume):
		return "is bound to its node", nil
	}
	return "", nil
}
