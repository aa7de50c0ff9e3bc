package doctor

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/deploy"
	"github.com/handover-dev/handover/services/internal/yurt"
	yurtv1alpha1 "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const yurtCluster = "YurtCluster"

// checkOpenYurt says nothing where there is no such CRD, and of someone else's only that it is.
func (d *Doctor) checkOpenYurt(ctx context.Context, kube client.Reader) []Finding {
	var have, want apiextensionsv1.CustomResourceDefinition
	switch err := kube.Get(ctx, client.ObjectKey{Name: yurtv1alpha1.CRDName}, &have); {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return []Finding{unanswered(yurtv1alpha1.CRDName, err, "")}
	case have.Labels[yurtv1alpha1.OwnedLabel] != "true":
		return []Finding{skipped(have.Name, yurt.ForeignCRD.Message+", so Handover converts no node")}
	}
	if err := yaml.Unmarshal(deploy.YurtClusterCRD, &want); err != nil {
		return []Finding{failed(have.Name, "reading that of this version: "+err.Error(), "")}
	}
	findings := []Finding{judgeCRD(&have, &want)}
	if findings[0].Outcome != Passed {
		findings[0].Remedy = "run 'helm upgrade' with services.node-converter.enabled, or apply the CRD in the chart's folder openyurt"
	}
	if cluster, err := yurt.Find(ctx, kube); err != nil {
		findings = append(findings, unanswered(yurtCluster, err, ""))
	} else if cluster != nil {
		findings = append(findings, d.judgeYurtCluster(cluster))
	}
	return findings
}

func (d *Doctor) judgeYurtCluster(cluster *yurtv1alpha1.YurtCluster) Finding {
	look := "look at its nodes with '" + d.Command + " get nodes'"
	switch ready := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || cluster.Status.ObservedGeneration != cluster.Generation:
		return warning(yurtCluster, "the node-converter has not looked at this spec yet", "if that lasts, check that the chart has services.node-converter.enabled")
	case cluster.Status.FailureReason != "":
		return failed(yurtCluster, ready.Message, look)
	case ready.Status != metav1.ConditionTrue:
		return warning(yurtCluster, ready.Message, look)
	case len(cluster.Status.Warnings) > 0:
		return warning(yurtCluster, ready.Message+"; "+some(cluster.Status.Warnings), "")
	default:
		return passed(yurtCluster, ready.Message)
	}
}

// heldYurtCluster finds one whose finalizer, and whose nodes, nothing would take back.
func heldYurtCluster(ctx context.Context, kube client.Reader) []Finding {
	cluster, err := yurt.Find(ctx, kube)
	if err != nil {
		return []Finding{unanswered(yurtCluster, err, "")}
	}
	// OpenYurt's operator has the same finalizer, but sets no conditions.
	if cluster == nil || !slices.Contains(cluster.Finalizers, yurtv1alpha1.Finalizer) || len(cluster.Status.Conditions) == 0 {
		return nil
	}
	return []Finding{failed(yurtCluster, "nothing would revert its nodes, approve their hubs' certificates, or let it be deleted",
		"have them reverted while Handover runs, with 'kubectl delete yurtcluster cluster'")}
}
