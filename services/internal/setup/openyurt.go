package setup

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/deploy"
	"github.com/handover-dev/handover/services/internal/yurt"
)

// ApplyYurtClusterCRD installs or upgrades the CRD of YurtCluster. It refuses to replace one that
// is not Handover's: the program that owns that would go on converting the same nodes.
func ApplyYurtClusterCRD(ctx context.Context, kube client.Client) error {
	switch ours, err := yurt.OwnsCRD(ctx, kube); {
	case ours, apierrors.IsNotFound(err):
		return applyCRD(ctx, kube, "the CRD of YurtCluster", deploy.YurtClusterCRD)
	case err != nil:
		return err
	}
	return errors.New(yurt.ForeignCRD.String())
}
