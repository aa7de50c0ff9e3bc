package v1alpha1

const (
	// Name is the name of the one YurtCluster.
	Name = "cluster"
	// CRDName is the name of its definition, which OpenYurt's operator uses too.
	CRDName = "yurtclusters.operator.openyurt.io"
	// Finalizer holds a deleted YurtCluster until its nodes are reverted and its objects removed.
	Finalizer = "cluster.operator.openyurt.io"

	// OwnedLabel, set to "true", marks what Handover may change and remove: the CRD, the cluster objects and the Jobs.
	OwnedLabel = "handover.dev/openyurt"
	// SkipReconcileAnnotation, set to "true" on a cluster object, keeps it from being changed or removed.
	SkipReconcileAnnotation = "operator.openyurt.io/skip-reconcile"
)

// Labels and annotations of a node.
const (
	// EdgeWorkerLabel is "true" on an edge node, and "false" on a cloud node.
	EdgeWorkerLabel = "openyurt.io/is-edge-worker"
	// NodePoolLabel, if a node has it, names the pool that its hub is told of.
	NodePoolLabel = "apps.openyurt.io/nodepool"

	// RecordAnnotation is Handover's record of what it has done to the node.
	RecordAnnotation = "handover.dev/yurt"
	// TroubleAnnotation says why the node is left as it is. Removing it has the node tried again.
	TroubleAnnotation = "handover.dev/yurt-trouble"
	// AbandonAnnotation, set to "true", lets the YurtCluster be deleted without reverting the node.
	AbandonAnnotation = "handover.dev/yurt-abandon"
)
