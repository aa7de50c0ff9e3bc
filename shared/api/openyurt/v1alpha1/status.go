package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Phase sums up a YurtCluster.
type Phase string

// The phases.
const (
	PhaseInvalid    Phase = "Invalid" // the spec cannot be used, and no node is touched
	PhaseConverting Phase = "Converting"
	PhaseDeleting   Phase = "Deleting"
	PhaseSucceed    Phase = "Succeed" // every node is as the spec says
)

// ConditionPrepared is true once the spec is valid, the cluster objects are in place and
// nothing else converts nodes. No node is changed before. The other conditions are Ready, Reconciling and Stalled.
const ConditionPrepared = "Prepared"

// ReasonInvalidConfiguration is the failure reason of an invalid spec.
const ReasonInvalidConfiguration = "InvalidConfiguration"

// The reasons of a NodeCondition.
const (
	ReasonCloudNodeConvert = "CloudNodeConvert"
	ReasonEdgeNodeConvert  = "EdgeNodeConvert"
	ReasonNodeRevert       = "NodeRevert"
)

// MaxNodeConditions bounds the status in a large cluster.
const MaxNodeConditions = 250

// YurtClusterStatus reports on the nodes. What was done to each is recorded on the Node itself.
type YurtClusterStatus struct {
	// ObservedGeneration is -1 until Handover has looked, so that tools do not take a new object for settled.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Phase              Phase `json:"phase,omitempty"`

	// FailureReason and FailureMessage are set while something needs a person.
	FailureReason  string `json:"failureReason,omitempty"`
	FailureMessage string `json:"failureMessage,omitempty"`
	// Warnings are worth knowing, but stop nothing.
	Warnings []string `json:"warnings,omitempty"`

	// Operation is the id of the rollout that is under way.
	Operation string `json:"operation,omitempty"`
	// +optional
	Nodes NodeCounts `json:"nodes"`
	// NodeConditions has up to 250 nodes by name, those in trouble first. `handover get nodes` lists all.
	NodeConditions map[string]NodeCondition `json:"nodeConditions,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeCounts counts nodes.
type NodeCounts struct {
	// Selected are in one of the sets.
	Selected int32 `json:"selected"`
	// Converted are selected, and as the spec says.
	Converted int32 `json:"converted"`
	// Changing are being converted, upgraded or reverted.
	Changing int32 `json:"changing,omitempty"`
	// Pending wait for their turn.
	Pending int32 `json:"pending,omitempty"`
	// Offline wait until they are Ready.
	Offline int32 `json:"offline,omitempty"`
	// Troubled have failed, were refused or have drifted.
	Troubled int32 `json:"troubled,omitempty"`
	// Unlisted have no room in nodeConditions.
	Unlisted int32 `json:"unlisted,omitempty"`
}

// NodeCondition says whether a node is as the spec says.
type NodeCondition struct {
	// +optional
	Status metav1.ConditionStatus `json:"status"`
	// Reason is what is asked of the node: CloudNodeConvert, EdgeNodeConvert or NodeRevert.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
	// ObservedGeneration is the latest generation that the node was as the spec says.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}
