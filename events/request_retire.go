package events

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// VerbRetire empties nodes, so that they can be removed. Its namespace is [ClusterScope], and its
// target is a node, several with commas between them, or [Any] for those that match a selector.
const VerbRetire Verb = "retire"

const (
	// MaxRetiredNodes is the most that one operation retires.
	MaxRetiredNodes = 200
	maxSelector     = 2000
)

// The steps of a retirement. Each has Step.Node. One about a pod has "namespace/name" as its Step.Member, and the others the node's name.
const (
	StepCordoned     StepName = "Cordoned"
	StepVacating     StepName = "Vacating"     // fewer pods are left on a node; see Step.Moved
	StepSessionEnded StepName = "SessionEnded" // a game server was deleted, as the request said to force
	StepEvicted      StepName = "Evicted"
	StepCaughtUp     StepName = "CaughtUp" // an evicted member is whole again, on another node
	StepRetired      StepName = "Retired"  // see Step.Evidence
	StepReturned     StepName = "Returned" // a cancellation took Handover's marks off a node
)

// Fate is what a retirement does with a pod.
type Fate string

// The fates, in the order in which they are met.
const (
	FateBlocks  Fate = "Blocks"  // it cannot leave safely; see the plan's blockers
	FateReplace Fate = "Replace" // a data member, made again elsewhere while a stand-in holds its data
	FateMove    Fate = "Move"    // a data member whose volumes follow it: evicted, and awaited until it has caught up
	FateSession Fate = "Session" // a game server that may finish its session
	FateRefill  Fate = "Refill"  // an idle game server, which goes once its Fleet has another
	FateEvict   Fate = "Evict"
	FateStay    Fate = "Stay" // a DaemonSet's pod, a mirror pod, or one that has finished
)

// PlannedPod is a pod that a retirement found on one of its nodes.
type PlannedPod struct {
	Node      string `json:"node"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Fate      Fate   `json:"fate"`
	// Message tells the fate in words.
	Message string `json:"message"`
}

// Retire asks for nodes to be emptied and marked as retired.
func Retire(nodes ...string) Request {
	return Request{Namespace: ClusterScope, Verb: VerbRetire, Target: strings.Join(nodes, ",")}
}

// RetireSelected is [Retire] for the nodes that match a label selector when the operation is planned.
func RetireSelected(selector string) Request {
	return Request{Namespace: ClusterScope, Verb: VerbRetire, Target: Any, Data: RequestData{Selector: selector}}
}

// Nodes returns those that a retire request names. One with a selector names none.
func (r Request) Nodes() []string {
	if r.Target == Any {
		return nil
	}
	return strings.Split(r.Target, ",")
}

func checkRetire(r Request) error {
	nodes := r.Nodes()
	flawed := slices.IndexFunc(nodes, func(name string) bool { return !objectName.MatchString(name) })
	switch selector := strings.TrimSpace(r.Data.Selector); {
	case flawed >= 0:
		return fmt.Errorf("%.80q cannot name a node: give names alone, in lower case, with commas between them", nodes[flawed])
	case len(nodes) > MaxRetiredNodes:
		return fmt.Errorf("%d nodes are named: retire up to %d at once", len(nodes), MaxRetiredNodes)
	case len(nodes) > 0 && r.Data.Selector != "":
		return errors.New(`both nodes and a "selector" are given: keep one, and with the selector set "subject" to "*"`)
	case len(nodes) == 0 && selector == "":
		return errors.New(`"selector" is missing from the data: say which nodes "*" stands for, as in "pool=old"`)
	case len(selector) > maxSelector:
		return fmt.Errorf(`"selector" has %d bytes: keep it to %d`, len(selector), maxSelector)
	case r.Data.Force && r.Data.DeadlineSeconds == 0:
		return errors.New(`"force" ends live sessions at the deadline, and there is none: say in "deadlineSeconds" how long they get`)
	}
	return errors.Join(checkClusterScope(r), checkDeadline(r))
}

func (d RequestData) retireDetails() (text string) {
	if d.Selector != "" {
		text += " with " + d.Selector
	}
	if d.Force {
		text += fmt.Sprintf(", ending sessions after %ds", d.DeadlineSeconds)
	}
	return text
}
