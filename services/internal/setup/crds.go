// Package setup does for the chart what templates cannot: it upgrades the CRDs,
// and it issues and renews the certificates of NATS, of the allocator, and of their users.
package setup

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/deploy"
)

// crdManager is Helm's own name. Helm 4 applies the CRDs itself on an install, before any
// hook, and would meet a conflict with what an earlier version applied under another.
const crdManager = client.FieldOwner("helm")

// ApplyCRDs makes the cluster's CRDs those of this version, whoever installed them.
func ApplyCRDs(ctx context.Context, kube client.Writer) error {
	files, err := fs.Glob(deploy.CRDs, "chart/crds/*.yaml")
	if err != nil {
		return err
	}
	for _, file := range files {
		manifest, err := deploy.CRDs.ReadFile(file)
		if err != nil {
			return err
		}
		if err := applyCRD(ctx, kube, file, manifest); err != nil {
			return err
		}
	}
	return nil
}

func applyCRD(ctx context.Context, kube client.Writer, source string, manifest []byte) error {
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal(manifest, &crd); err != nil {
		return fmt.Errorf("reading %s: %w", source, err)
	}
	if err := kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(&crd), crdManager, client.ForceOwnership); err != nil {
		return fmt.Errorf("applying CRD %s: %w", crd.GetName(), err)
	}
	zerolog.Ctx(ctx).Info().Str("crd", crd.GetName()).Msg("applied")
	return nil
}
