package v1alpha1

// What an administrator can tell the partitions driver.
const (
	// MaintenanceAnnotation, "true" on a DataCluster, stops all moves. Leaders that die are still replaced.
	MaintenanceAnnotation = "handover.dev/maintenance"
	// LostMembersAnnotation, on a DataCluster, lists members whose data is gone for good, as in "kv-1,kv-2".
	// A partition that waits for them carries on from the best copy that is left, which may lack acknowledged writes.
	LostMembersAnnotation = "handover.dev/lost-members"
	// DisabledAnnotation, on a member's pod, takes replicas offline. They keep their place and their data.
	// It is "true" for all of them, or lists resources and partitions, as in "index,orders/3".
	DisabledAnnotation = "handover.dev/disabled"
)

// PartitionsDriver is for an application that lets Handover place its replicas and choose its leaders.
//
// +kubebuilder:validation:XValidation:rule="self.resources.map(r, r.partitions).sum() <= 16384",message="a DataCluster can have 16384 partitions in all"
type PartitionsDriver struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	Resources []PartitionedResource `json:"resources"`

	// +optional
	Throttle Throttle `json:"throttle,omitzero"`

	// LeaseSeconds is how long a member leads without word from Handover, and so about how long a dead one
	// is waited for. A change applies to each member from its next start. The default is 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=600
	// +optional
	LeaseSeconds int32 `json:"leaseSeconds,omitempty"`

	// RebalanceDelaySeconds is how long a member is down before its replicas are rebuilt on others. The default is 300.
	// +kubebuilder:validation:Minimum=0
	// +optional
	RebalanceDelaySeconds *int32 `json:"rebalanceDelaySeconds,omitempty"`
}

// PartitionedResource is a set of data that is cut into partitions.
type PartitionedResource struct {
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`
	Name string `json:"name"`

	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16384
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed, since keys would belong to other partitions; add another resource"
	Partitions int32 `json:"partitions"`

	// Replicas is the replication factor. Zero deletes the resource's data.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=7
	Replicas int32 `json:"replicas"`

	// +kubebuilder:default=LeaderStandby
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; add another resource"
	// +optional
	StateModel StateModel `json:"stateModel,omitempty"`

	// Weights is how much of a member's handover.dev/capacity one replica uses up, as in {DISK: 10}.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Weights map[string]Weight `json:"weights,omitempty"`

	// MaxLag is the most lag, in the application's own unit, at which a replica may take another's place.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxLag int64 `json:"maxLag,omitempty"`
}

// Weight is an amount of capacity.
// +kubebuilder:validation:Minimum=0
type Weight int64

// StateModel says which states a replica has.
// +kubebuilder:validation:Enum=LeaderStandby;OnlineOffline
// +kubebuilder:validation:MaxLength=16
type StateModel string

// The state models.
const (
	LeaderStandby StateModel = "LeaderStandby"
	OnlineOffline StateModel = "OnlineOffline"
)

// Throttle limits the work that Handover starts. Replacing a dead leader is never held back.
type Throttle struct {
	// Partitions is how many may be in transition at once. The default is 64.
	// +kubebuilder:validation:Minimum=1
	// +optional
	Partitions int32 `json:"partitions,omitempty"`
	// CopiesPerMember is how many replicas one member may be building at once. The default is 8.
	// +kubebuilder:validation:Minimum=1
	// +optional
	CopiesPerMember int32 `json:"copiesPerMember,omitempty"`
}
