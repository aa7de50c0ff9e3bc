// Package yurt reads a YurtCluster and the records on Nodes, and says where each node stands.
//
// The planner, the node-converter and the CLI all go by it, so that they agree with no list of nodes on the bus.
package yurt

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// Key is that of the one YurtCluster.
var Key = client.ObjectKey{Name: v1alpha1.Name}

// Find reads the YurtCluster, and returns nil if there is none, or no such kind.
func Find(ctx context.Context, c client.Reader) (*v1alpha1.YurtCluster, error) {
	cluster, err := kube.Find[v1alpha1.YurtCluster](ctx, c, Key)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return cluster, err
}

// ForeignCRD is why Handover keeps away from the YurtClusters of a definition that it did not install (rule OnlyOurs).
var ForeignCRD = events.Blocker{
	Reason: "ForeignCRD", Rule: events.OnlyOurs, Message: "the CRD " + v1alpha1.CRDName + " is not Handover's, and may be that of OpenYurt's operator",
	Remedy: "uninstall what uses it, hand it over with 'kubectl label crd " + v1alpha1.CRDName + " " + v1alpha1.OwnedLabel + "=true', and run 'helm upgrade'",
}

// OwnsCRD reports whether the definition of YurtCluster is Handover's. If there is none, the error is NotFound.
func OwnsCRD(ctx context.Context, c client.Reader) (bool, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKey{Name: v1alpha1.CRDName}, &crd); err != nil {
		return false, fmt.Errorf("reading the CRD %s: %w", v1alpha1.CRDName, err)
	}
	return crd.Labels[v1alpha1.OwnedLabel] == "true", nil
}

// Edition tells a spec from all earlier ones, those of an earlier YurtCluster included. A deletion makes a new one.
func Edition(cluster *v1alpha1.YurtCluster) string {
	return fmt.Sprintf("yurt-%.4s-g%d", cluster.UID, cluster.Generation)
}

// Unprepared says why no node may be changed for this spec yet, or returns nil.
func Unprepared(cluster *v1alpha1.YurtCluster) *events.Blocker {
	switch c := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionPrepared); {
	case c == nil || c.ObservedGeneration != cluster.Generation:
		return &events.Blocker{
			Reason: "Preparing", Message: "the node-converter has not looked at this spec yet",
			Remedy: "if that lasts, run: handover doctor",
		}
	case c.Status != metav1.ConditionTrue:
		return &events.Blocker{Reason: c.Reason, Message: c.Message, Remedy: "see more with: kubectl describe yurtcluster cluster"}
	}
	return nil
}

// MendSpec is the remedy for what is wrong in the spec.
const MendSpec = "mend it with: kubectl edit yurtcluster cluster"

// ReasonNoNodes is why a YurtCluster that concerns no node is not Prepared: it has no cluster objects.
const ReasonNoNodes = "NoNodes"

// Reasons for which a rollout waits.
const (
	ReasonHalted  = "RolloutHalted"
	ReasonSoaking = "Soaking"
	ReasonOffline = "NodesOffline"
	// ReasonStillHalted is a halt at a node that went silent while it soaked, after an edit that changes nothing for that node.
	ReasonStillHalted = "RolloutStillHalted"
)

// Halts reports whether a rollout that waits for this reason needs a person.
func Halts(reason string) bool { return reason == ReasonHalted || reason == ReasonStillHalted }

// Underway returns the latest event of the unfinished rollout that is not queued behind another, or the zero value.
func Underway(unfinished []bus.Row[events.Progress]) events.Progress {
	for _, row := range unfinished {
		if p := row.Value; p.Verb == events.VerbRollout && (p.Blocker == nil || p.Blocker.Rule != events.OneAtATime) {
			return p
		}
	}
	return events.Progress{}
}
