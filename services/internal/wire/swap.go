package wire

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Match asks the coordinator whether a twin may take a member's place or, with no twin, whether a stand-in can be made for it.
var Match = Question[MatchQuestion, MatchAnswer]{service: Coordinator, name: "match"}

// MatchQuestion names the pods.
type MatchQuestion struct {
	Cluster ClusterRef `json:"cluster"`
	Source  string     `json:"source"`
	Twin    string     `json:"twin,omitempty"`
	// StorageClass is the one that a replacement asks for.
	StorageClass string `json:"storageClass,omitempty"`
	// Node and Zone are where the source's volumes are, if those say so. They stand in for a node that its pod lacks.
	Node string `json:"node,omitempty"`
	Zone string `json:"zone,omitempty"`
}

// MatchAnswer says who the outgoing member is, and where it runs.
type MatchAnswer struct {
	Identity v1alpha1.Identity `json:"identity"`
	Node     string            `json:"node,omitempty"`
	NodeZone string            `json:"nodeZone,omitempty"`
	// Refusal will not pass by waiting; Wait may.
	Refusal  *events.Blocker `json:"refusal,omitempty"`
	Wait     *events.Blocker `json:"wait,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

// OperationRef names an operation. What is to be done for it is read from its DataCluster, live.
type OperationRef struct {
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
}

// The coordinator's parts in an operation.
var (
	// Gate asks for all that stands against a swap's commit.
	Gate = Question[OperationRef, GateAnswer]{service: Coordinator, name: "gate"}
	// MakeStandIn is granted once a replacement's stand-in exists.
	MakeStandIn = Question[OperationRef, Consent]{service: Coordinator, name: "make-stand-in"}
	// Pin is granted once the API server is seen to ask the coordinator before it makes the member's next pod.
	Pin = Question[OperationRef, Consent]{service: Coordinator, name: "pin"}
	// DropStandIn is granted once the stand-in is deleted, which takes a proof of the coordinator's own.
	DropStandIn = Question[OperationRef, Consent]{service: Coordinator, name: "drop-stand-in"}
)

// ReasonVolumesInDoubt answers [DropStandIn] until the stand-in's intent says to keep its volumes. The message says why it must.
const ReasonVolumesInDoubt = "VolumesInDoubt"

// Compare asks the syncer for the data system's part of [Gate]. The member is the twin, with its Partner.
var Compare = Question[ProofQuestion, GateAnswer]{service: Syncer, name: "compare"}

// MaxBlockers bounds a [GateAnswer]. One more then counts the rest.
const MaxBlockers = 500

// GateAnswer names the twin that may commit, so that an answer which is cut short or misread opens nothing.
type GateAnswer struct {
	OpenFor  string           `json:"openFor,omitempty"`
	Blockers []events.Blocker `json:"blockers,omitempty"`
	Evidence []string         `json:"evidence,omitempty"`
}
