package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// What a member's pod says of itself. A twin must agree with the outgoing member in all three.
const (
	// LogicalIDKey, as an annotation or a label, names the place that a member holds. The default is its pod's name.
	LogicalIDKey = "handover.dev/logical-id"
	// ZoneKey, as an annotation or a label, names its fault zone. The default is its node's topology.kubernetes.io/zone.
	ZoneKey = "handover.dev/zone"
	// CapacityAnnotation is its capacity map, as in "DISK=100,CPU=8".
	CapacityAnnotation = "handover.dev/capacity"
)

// The same in Apache Helix's terms. The last two may also be on the DataCluster, for all its members.
const (
	// DomainAnnotation is Helix's DOMAIN, as in "zone=z1,host=db-7,logicalId=slot-3".
	DomainAnnotation = "handover.dev/domain"
	// TopologyAnnotation is Helix's TOPOLOGY, as in "/zone/host/logicalId". Its last key names the logical id.
	TopologyAnnotation = "handover.dev/topology"
	// FaultZoneTypeAnnotation is Helix's FAULT_ZONE_TYPE: the key of the topology that names the fault zone.
	FaultZoneTypeAnnotation = "handover.dev/fault-zone-type"
)

const (
	// ReplaceAnnotation, set to "true" on a member's pod, asks for it to be replaced.
	ReplaceAnnotation = "handover.dev/replace"
	// ServingLabel is "true" on each member that holds its logical id. A Service that selects it never leads to a twin early.
	ServingLabel = "handover.dev/serving"
	// StandInLabel is on a stand-in's StatefulSet, pod and claims, and names that StatefulSet.
	StandInLabel = "handover.dev/stand-in"
	// ReplacingGate is the scheduling gate that keeps a replaced member's new pod from starting until it has its new claims.
	ReplacingGate = "handover.dev/replacing"
	// ReplacedAnnotation, on a PersistentVolume that was kept, names the claim that it served.
	ReplacedAnnotation = "handover.dev/replaced"
)

// Slot is a logical id, and the pod that holds it.
type Slot struct {
	LogicalID string `json:"logicalID"`
	Member    string `json:"member"`
}

// Partner is the other member of a swap, as it was before anything was changed.
type Partner struct {
	Name string `json:"name"`
	// +optional
	ID string `json:"id,omitempty"`
	// +optional
	Address string `json:"address,omitempty"`
	// +optional
	Foreign bool `json:"foreign,omitempty"`
	// Assignment is the driver's note of what the outgoing member had. It is what a twin is held against if that dies.
	// +optional
	Assignment string `json:"assignment,omitempty"`
}

// Identity is what a twin must share with the outgoing member.
type Identity struct {
	LogicalID string `json:"logicalID"`
	// +optional
	Zone string `json:"zone,omitempty"`
	// Capacity is the capacity map, with its keys in order.
	// +optional
	Capacity string `json:"capacity,omitempty"`
}

// SwapStatus is the durable core of a swap. It has committed once Twin holds the slot.
type SwapStatus struct {
	// Source and Twin name the outgoing and the incoming pod. They change places half-way through a replacement.
	Source   string   `json:"source"`
	Twin     string   `json:"twin"`
	Identity Identity `json:"identity"`

	// +optional
	Hold bool `json:"hold,omitempty"`
	// +optional
	DeadlineSeconds int32 `json:"deadlineSeconds,omitempty"`
	// Undoing says why it turns back, if it does.
	// +optional
	Undoing string `json:"undoing,omitempty"`

	// +optional
	Replacement *Replacement `json:"replacement,omitempty"`
}

// Replacement is what a replacement knows beside its two swaps.
type Replacement struct {
	Stage ReplacementStage `json:"stage"`
	// StandIn names the stand-in's StatefulSet.
	StandIn string `json:"standIn"`
	// Node is where the member ran, and NodeZone is that node's zone, to which both new pods are pinned.
	// +optional
	Node string `json:"node,omitempty"`
	// +optional
	NodeZone string `json:"nodeZone,omitempty"`

	// StorageClass and Size are those that were asked for.
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
	// +optional
	Size string `json:"size,omitempty"`

	// Pod is the member's pod that was last proven empty. No other is ever deleted.
	// +optional
	Pod types.UID `json:"pod,omitempty"`
	// Claims are the member's claims when the replacement began.
	// +listType=atomic
	// +optional
	Claims []ReplacedClaim `json:"claims,omitempty"`
}

// ReplacedClaim is a claim that a replaced member had, and the one that takes its place.
type ReplacedClaim struct {
	// Template names the StatefulSet's volume claim template.
	Template string `json:"template"`
	// UID and Volume are empty if there was no such claim.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// +optional
	Volume string `json:"volume,omitempty"`
	// StorageClass and Size are those of the new claim, and of the stand-in's.
	// +optional
	StorageClass *string `json:"storageClass,omitempty"`
	Size         string  `json:"size"`
	// AttributesClass is their VolumeAttributesClass.
	// +optional
	AttributesClass string `json:"attributesClass,omitempty"`
}

// ReplacementStage is how far a replacement has come.
type ReplacementStage string

// The stages, in order.
const (
	// StageMovingOut swaps the member for the stand-in.
	StageMovingOut ReplacementStage = "MovingOut"
	// StageStopping deletes the member's pod. Its next waits behind [ReplacingGate].
	StageStopping ReplacementStage = "Stopping"
	// StageRenewing exchanges the member's claims.
	StageRenewing ReplacementStage = "Renewing"
	// StageMovingBack swaps the stand-in for the new member.
	StageMovingBack ReplacementStage = "MovingBack"
	// StageDropping removes the stand-in, which is proven empty.
	StageDropping ReplacementStage = "Dropping"
)

// Gates reports whether the member's pod must not start in this stage.
func (s ReplacementStage) Gates() bool { return s == StageStopping || s == StageRenewing }
