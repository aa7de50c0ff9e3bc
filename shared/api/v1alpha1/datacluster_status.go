package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The conditions of a DataCluster.
const (
	// ConditionReady is true when the size is as wished, no operation runs and the data system is healthy.
	ConditionReady = "Ready"
	// ConditionReconciling is present only while Handover works toward Ready.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present only while Ready needs a person.
	ConditionStalled = "Stalled"
	// ConditionScalingDown is true from the start of a shrink to its end.
	ConditionScalingDown = "ScalingDown"
	// ConditionMovingData is true while an excluded member still holds data.
	ConditionMovingData = "MovingData"
)

// DataClusterStatus reports on the cluster. Operation and Intent also hold all
// that is needed to finish an operation whose record on the bus is lost.
type DataClusterStatus struct {
	// ObservedGeneration is -1 until Handover has looked, so that tools do not take a new object for settled.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Replicas is the StatefulSet's size.
	// +optional
	Replicas int32 `json:"replicas"`
	// TargetedReplicas is the size that the running operation heads for, or else the present size.
	// +optional
	TargetedReplicas int32 `json:"targetedReplicas"`
	// Selector matches the StatefulSet's pods. It is set once this DataCluster has adopted it.
	// +optional
	Selector string `json:"selector,omitempty"`

	// Members are what the data system last reported.
	// +listType=atomic
	// +optional
	Members []MemberStatus `json:"members,omitempty"`
	// Slots say which pod holds a logical id, wherever a pod from outside the StatefulSet has that id. A swap commits by changing one.
	// +listType=atomic
	// +optional
	Slots []Slot `json:"slots,omitempty"`
	// Warnings are worth knowing, but stop nothing.
	// +listType=atomic
	// +optional
	Warnings []string `json:"warnings,omitempty"`

	// Operation is the running operation, or else the last one that changed this cluster.
	// +optional
	Operation *OperationStatus `json:"operation,omitempty"`
	// +optional
	Intent Intent `json:"intent,omitzero"`

	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MemberStatus is one member as the data system sees it.
type MemberStatus struct {
	// Name is the name of its pod.
	Name string `json:"name"`
	// ID is the data system's own name for it.
	// +optional
	ID string `json:"id,omitempty"`
	// State is Serving, Draining, Empty, Excluded (by someone else), Filling, Idle (another holds its logical id), Down or Absent.
	State string `json:"state"`
	// Role is in the data system's own terms.
	// +optional
	Role string `json:"role,omitempty"`
	// Holds counts the units of data on it, as in "12 streams".
	// +optional
	Holds string `json:"holds,omitempty"`
}

// Phase is how far an operation has come.
type Phase string

// The phases. An operation that is not Ended holds the cluster's lock.
const (
	// PhaseRunning can still be cancelled.
	PhaseRunning Phase = "Running"
	// PhaseCommitted is past the point of no return.
	PhaseCommitted Phase = "Committed"
	// PhaseEnding knows its outcome, and tidies up.
	PhaseEnding Phase = "Ending"
	PhaseEnded  Phase = "Ended"
)

// OperationStatus is the durable core of an operation.
type OperationStatus struct {
	ID     string `json:"id"`
	Verb   string `json:"verb"`
	Target string `json:"target"`
	// Source is who asked for it.
	// +optional
	Source string `json:"source,omitempty"`
	Phase  Phase  `json:"phase"`
	// Identity names the data system. DataClusters with the same one take turns.
	// +optional
	Identity string `json:"identity,omitempty"`

	// From and To are the sizes before and after.
	From int32 `json:"from"`
	To   int32 `json:"to"`
	// FirstOrdinal is the StatefulSet's first ordinal when the operation began.
	// +optional
	FirstOrdinal int32 `json:"firstOrdinal,omitempty"`
	// StatefulSetUID tells the StatefulSet that was planned for from a later one of its name.
	StatefulSetUID types.UID `json:"statefulSetUID"`

	// Swap is set for a swap or a replacement.
	// +optional
	Swap *SwapStatus `json:"swap,omitempty"`

	// Outcome is set from PhaseEnding on.
	// +optional
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Active reports whether there is an operation, and it has not ended.
func (o *OperationStatus) Active() bool { return o != nil && o.Phase != PhaseEnded }

// Outcome is how an operation ends.
type Outcome struct {
	// State is succeeded, cancelled or failed.
	State string `json:"state"`
	// +optional
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
	// +optional
	Remedy string `json:"remedy,omitempty"`
}
