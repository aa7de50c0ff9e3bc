package examples

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/realnodes"
)

// LoadImages gives real nodes, which can pull nothing, a stand-in under the name
// of each image in the manifests. Each holds all the programs that the example needs.
func (e Example) LoadImages(ctx context.Context, cluster realnodes.Cluster) error {
	paths, err := programs.Install(ctx, e.Needs...)
	if err != nil {
		return err
	}
	for _, tag := range e.images() {
		if err := cluster.LoadPrograms(ctx, tag, paths); err != nil {
			return err
		}
	}
	return nil
}

func (e Example) images() (tags []string) {
	for _, object := range e.Objects {
		if object.GetKind() == "YurtCluster" {
			repository, _, _ := unstructured.NestedString(object.Object, "spec", "imageRepository")
			version, _, _ := unstructured.NestedString(object.Object, "spec", "yurtVersion")
			tags = append(tags, repository+"/yurthub:"+version)
		}
		podSpec := []string{"spec", "template", "spec"}
		if object.GetKind() == "Pod" {
			podSpec = []string{"spec"}
		}
		for _, field := range []string{"initContainers", "containers"} {
			containers, _, _ := unstructured.NestedSlice(object.Object, append(podSpec, field)...)
			for _, container := range containers {
				if tag, found, _ := unstructured.NestedString(container.(map[string]any), "image"); found {
					tags = append(tags, tag)
				}
			}
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
