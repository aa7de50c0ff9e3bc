package localnodes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/test/internal/hostfolder"
)

// mountVolumes makes the folders behind a container's mounts, brings their
// files up to date, and returns the rewriter that leads to them.
func (c *container) mountVolumes(ctx context.Context) (rewriter, error) {
	c.mounting.Lock()
	defer c.mounting.Unlock()

	rewriter := c.pod.newRewriter()
	projected := map[string]*corev1.ProjectedVolumeSource{} // by folder
	for _, mount := range c.spec.VolumeMounts {
		if strings.HasPrefix(mount.Name, "kube-api-access-") {
			continue // clients look for it at a fixed path, which cannot be rewritten
		}
		if mount.SubPathExpr != "" {
			return rewriter, fmt.Errorf("volume %s: the sandbox has no subPathExpr", mount.Name)
		}
		volumes := c.pod.spec.Spec.Volumes
		volume := volumes[slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		var dir string
		var err error
		if projection := asProjection(volume.VolumeSource); projection != nil {
			// One copy per container, because each rewrites the files by its own mounts.
			dir = filepath.Join(c.pod.dir, "containers", c.spec.Name, "volumes", volume.Name)
			projected[dir] = projection
		} else if dir, err = c.pod.folder(ctx, volume); err == nil {
			err = ensure(filepath.Join(dir, mount.SubPath))
		}
		if err != nil {
			return rewriter, fmt.Errorf("volume %s: %w", volume.Name, err)
		}
		rewriter.mounts[path.Clean(mount.MountPath)] = filepath.Join(dir, mount.SubPath)
	}
	for dir, projection := range projected {
		if err := c.pod.project(ctx, dir, projection, rewriter); err != nil {
			return rewriter, fmt.Errorf("volume %s: %w", filepath.Base(dir), err)
		}
	}
	return rewriter, nil
}

// folder returns where a writable volume lives.
func (p *pod) folder(ctx context.Context, volume corev1.Volume) (string, error) {
	switch {
	case volume.EmptyDir != nil:
		return filepath.Join(p.dir, "volumes", volume.Name), nil
	case volume.HostPath != nil:
		return filepath.Join(hostfolder.Root(p.nodes.Owner.Dir, p.spec.Spec.NodeName), path.Clean("/"+volume.HostPath.Path)), nil
	case volume.PersistentVolumeClaim != nil:
		return p.claimedFolder(ctx, volume.PersistentVolumeClaim.ClaimName)
	case volume.Ephemeral != nil:
		return p.claimedFolder(ctx, p.spec.Name+"-"+volume.Name)
	default:
		return "", errors.New("the sandbox does not have this kind of volume")
	}
}

func (p *pod) claimedFolder(ctx context.Context, name string) (string, error) {
	claim, err := p.nodes.Client.CoreV1().PersistentVolumeClaims(p.spec.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if claim.Spec.VolumeName == "" {
		return "", fmt.Errorf("claim %s is not bound", name)
	}
	return p.nodes.disks.folder(claim.Spec.VolumeName), nil
}

// ensure makes a folder unless something is there, since a subPath may name a file.
func ensure(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return os.MkdirAll(path, 0o755)
}
