package facts

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// YurtClusters are reported without their spec, whose flags can hold secrets, and without their nodes.
var YurtClusters = Kind[v1alpha1.YurtCluster, *v1alpha1.YurtCluster]{
	Name:     "yurtcluster",
	Optional: true,
	NewList:  func() client.ObjectList { return &v1alpha1.YurtClusterList{} },
	Trim: func(c *v1alpha1.YurtCluster) *v1alpha1.YurtCluster {
		trimmed := &v1alpha1.YurtCluster{ObjectMeta: trimMeta(c.ObjectMeta)}
		trimmed.Status.ObservedGeneration = c.Status.ObservedGeneration
		for _, condition := range c.Status.Conditions {
			if condition.Type == v1alpha1.ConditionPrepared {
				condition.Message = ""
				trimmed.Status.Conditions = append(trimmed.Status.Conditions, condition)
			}
		}
		return trimmed.DeepCopy()
	},
}
