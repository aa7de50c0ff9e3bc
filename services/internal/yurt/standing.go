package yurt

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/words"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// State is how a node compares with the spec.
type State string

// The states of a node.
const (
	Plain     State = "Plain"     // in neither set, and holds nothing of ours
	Converted State = "Converted" // as the spec says
	Pending   State = "Pending"   // waits for its turn
	Offline   State = "Offline"   // waits until it is Ready, and not being retired
	Changing  State = "Changing"
	Failed    State = "Failed"
	Refused   State = "Refused" // nothing was written
	Drifted   State = "Drifted"
	Abandoned State = "Abandoned" // stays as it is though the YurtCluster goes
)

// Standing is where a node stands.
type Standing struct {
	Node  *corev1.Node
	Goal  Goal
	State State
	// Record is nil if nothing was done to the node.
	Record *Record
	// Trouble is set in the states Failed, Refused and Drifted.
	Trouble *events.Blocker
}

// Assess compares a node with the spec.
func (c *Config) Assess(node *corev1.Node) Standing {
	s := Standing{Node: node, Goal: c.GoalOf(node), Record: RecordOf(node)}
	r, ready := s.Record, kube.IsNodeReady(node)
	switch trouble := TroubleOf(node); {
	case r == nil && s.Goal == plain:
		s.State = Plain
	case c.Deleting && (node.Annotations[v1alpha1.AbandonAnnotation] == "true" || c.Rollout.AbandonOffline && !ready):
		s.State = Abandoned
	case r != nil && r.Later():
		s.State, s.Trouble = Refused, &events.Blocker{Reason: "LaterRecord", Message: "a later version of Handover wrote its record", Remedy: "upgrade Handover"}
	case r != nil && r.Change != nil:
		s.State = Changing
	case trouble != nil && trouble.Revision == s.Goal.Revision:
		s.State, s.Trouble = trouble.State, &trouble.Blocker
	case r != nil && r.Goal == s.Goal && node.Labels[v1alpha1.EdgeWorkerLabel] == Label(r.Role):
		s.State = Converted
	case r != nil && r.Goal == s.Goal:
		s.State, s.Trouble = Drifted, &events.Blocker{
			Reason: "LabelChanged", Message: fmt.Sprintf("its label %s is no longer %q", v1alpha1.EdgeWorkerLabel, Label(r.Role)), Remedy: Retry(node.Name, s.Goal),
		}
	case CanBegin(node):
		s.State = Pending
	default:
		s.State = Offline
	}
	return s
}

// CanBegin reports whether a node can take its turn. One that is being retired cannot (rule OneAtATime).
func CanBegin(node *corev1.Node) bool { return kube.IsNodeReady(node) && !kube.IsRetiring(node) }

// Survey assesses each node of a mirror, by name.
func (c *Config) Survey(nodes []bus.Row[*corev1.Node]) []Standing {
	standings := make([]Standing, len(nodes))
	for i, row := range nodes {
		standings[i] = c.Assess(row.Value)
	}
	return standings
}

// Settled reports whether the node is as the spec says.
func (s Standing) Settled() bool { return s.State == Plain || s.State == Converted }

// Explain says in a line what there is to know beside the state.
func (s Standing) Explain() string {
	switch s.State {
	case Pending:
		return "waits for its turn"
	case Offline:
		if kube.IsRetiring(s.Node) {
			return "waits until its retirement has ended"
		}
		return "waits until it is Ready"
	case Abandoned:
		return "is left as it is"
	case Changing:
		if waiting := s.Record.Change.Waiting; waiting != nil {
			return waiting.String()
		}
		return s.Record.Change.Stage.Explain()
	}
	if s.Trouble != nil {
		return s.Trouble.String()
	}
	return ""
}

// Explain says what happens in a stage.
func (s Stage) Explain() string {
	return map[Stage]string{
		Converting:     "starting the hub, and sending the kubelet through it",
		Bypassing:      "sending the kubelet straight to the API server",
		RestartingPods: "restarting the pods that have the old address of the API server",
		Reverting:      "removing the hub, and restoring the node's files",
	}[s]
}

// Retry is the remedy for a node in trouble.
func Retry(node string, goal Goal) string {
	if goal.Role == "" {
		return "to try again, run: handover revert " + node
	}
	return fmt.Sprintf("to try again, run: handover convert %s --role %s", node, goal.Role)
}

// IsControlPlane goes by kubeadm's labels, old and new.
func IsControlPlane(node *corev1.Node) bool {
	for _, label := range ControlPlaneLabels {
		if _, found := node.Labels[label]; found {
			return true
		}
	}
	return false
}

// ControlPlaneLabels mark the nodes that run an API server.
var ControlPlaneLabels = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// Some lists the first few names, and counts the rest.
func Some(names []string) string { return words.First(5, names) }
