package events

import "fmt"

// The verbs for nodes. Their namespace is [ClusterScope].
const (
	VerbConvert Verb = "convert" // a node
	VerbRevert  Verb = "revert"  // a node
	// VerbRollout cannot be requested: the planner starts one whenever nodes differ from the YurtCluster.
	VerbRollout Verb = "rollout"
)

// The steps of operations on nodes.
const (
	StepAssigning StepName = "Assigning" // the YurtCluster's node sets are about to be edited; see Step.Was
	StepAssigned  StepName = "Assigned"  // they give the node the role that was asked for
	StepRepairing StepName = "Repairing" // a node was found to have drifted, and is converted again
	StepChanging  StepName = "Changing"  // work on a node has reached another stage
	StepSoaked    StepName = "Soaked"    // a rollout's batch has stayed well
)

// NodeRole is what a node is in OpenYurt. A plain node has the role "".
type NodeRole string

// The roles.
const (
	CloudNode NodeRole = "cloud"
	EdgeNode  NodeRole = "edge"
)

// Convert asks for a node to be put into the YurtCluster's set for a role. The operation ends when the node has that role.
func Convert(node string, role NodeRole) Request {
	return Request{Namespace: ClusterScope, Verb: VerbConvert, Target: node, Data: RequestData{Role: role}}
}

// Revert asks for a node to be taken out of the YurtCluster's sets. The operation ends when the node is plain.
func Revert(node string) Request {
	return Request{Namespace: ClusterScope, Verb: VerbRevert, Target: node}
}

func checkConvert(r Request) error {
	if role := r.Data.Role; role != CloudNode && role != EdgeNode {
		return fmt.Errorf(`"role" is %.40q: use %q or %q`, role, EdgeNode, CloudNode)
	}
	return checkClusterScope(r)
}

// checkClusterScope keeps a user who may request in one namespace away from the nodes.
func checkClusterScope(r Request) error {
	if r.Namespace != ClusterScope {
		return fmt.Errorf("a node is in no namespace: send this to %s", RequestSubject(ClusterScope, r.Verb))
	}
	return nil
}
