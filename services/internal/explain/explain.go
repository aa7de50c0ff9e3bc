// Package explain reads an operation's record for a person: why it waits, and on what each irreversible step rested.
//
// It adds nothing to the record. Where that holds no evidence, the explanation has none.
package explain

import (
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
)

// Explanation is an operation, reduced to what a person asks of it.
type Explanation struct {
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
	Request   string `json:"request"`
	Source    string `json:"source,omitempty"`
	Parent    string `json:"parent,omitempty"`
	State     State  `json:"state"`
	Message   string `json:"message"`

	Started time.Time `json:"started"`
	// Since is when it ended, began to wait for its present reason, or last moved on.
	Since time.Time `json:"since"`
	// Blockers are what it waits for, why it ended badly, or what a dry run found.
	Blockers []events.Blocker `json:"blockers,omitempty"`
	Moves    []Move           `json:"moves,omitempty"`
	// Nodes and Pods are those of a retirement's plan.
	Nodes []string            `json:"nodes,omitempty"`
	Pods  []events.PlannedPod `json:"pods,omitempty"`

	PastPointOfNoReturn bool  `json:"pastPointOfNoReturn"`
	Irreversible        []Act `json:"irreversible,omitempty"`

	Children []Explanation `json:"children,omitempty"`
	// Missing are the ids of children that have no record.
	Missing []string `json:"missingChildren,omitempty"`
}

// State is Running, or the kind of the latest event.
type State string

// Running stands for the kinds of event that neither wait nor end.
const Running State = "running"

// Move is how far one member's data has come.
type Move struct {
	Member string `json:"member"`
	events.Movement
}

// Of explains an operation, and those of its descendants that are among others.
func Of(op *events.Operation, others []*events.Operation) Explanation {
	byParent := map[string][]*events.Operation{}
	for _, other := range others {
		byParent[other.Parent] = append(byParent[other.Parent], other)
	}
	return withChildren(op, byParent)
}

func withChildren(op *events.Operation, byParent map[string][]*events.Operation) Explanation {
	e := Brief(op)
	if e.Irreversible = Acts(op); op.Plan != nil {
		e.Pods = op.Plan.Pods
	}
	candidates := byParent[op.ID]
	delete(byParent, op.ID) // Records that name each other must not be followed for ever.
	for _, id := range op.Children {
		if i := slices.IndexFunc(candidates, func(c *events.Operation) bool { return c.ID == id && MayBeChild(op, c) }); i >= 0 {
			e.Children = append(e.Children, withChildren(candidates[i], byParent))
		} else {
			e.Missing = append(e.Missing, id)
		}
	}
	return e
}

// MayBeChild reports whether child names parent. Only an operation on nodes has children in other namespaces.
func MayBeChild(parent, child *events.Operation) bool {
	return child.Parent == parent.ID && (child.Namespace == parent.Namespace || parent.Namespace == events.ClusterScope)
}

// Brief says where an operation stands, and leaves out its pods, its irreversible steps and its children.
func Brief(op *events.Operation) Explanation {
	e := Explanation{
		Namespace: op.Namespace, ID: op.ID, Request: RequestOf(op), Parent: op.Parent, State: StateOf(op), Message: op.Message,
		Started: op.Started, Since: since(op), Moves: moves(op), PastPointOfNoReturn: op.Did(events.StepPointOfNoReturn, ""),
	}
	if op.Request != nil {
		e.Source = op.Request.Source
	}
	if op.Plan != nil {
		e.Nodes = op.Plan.Nodes
	}
	if op.Blocker != nil {
		e.Blockers = []events.Blocker{*op.Blocker}
	} else if op.DryRun() && op.Plan != nil {
		e.Blockers = op.Plan.Blockers
	}
	return e
}

// RequestOf says what was asked, as far as that could be read.
func RequestOf(op *events.Operation) string {
	if op.Request == nil {
		return string(op.Verb) + " " + op.Target
	}
	return op.Request.String()
}

// StateOf names where an operation stands.
func StateOf(op *events.Operation) State {
	if op.Ended() || op.State == events.Waiting {
		return State(op.State)
	}
	return Running
}

// since goes back over a wait whose message has changed, as one that counts down does.
func since(op *events.Operation) time.Time {
	began := op.Updated
	if op.State != events.Waiting || op.Blocker == nil {
		return began
	}
	for _, p := range slices.Backward(op.Events) {
		if p.Kind != events.Waiting || p.Blocker == nil || p.Blocker.Reason != op.Blocker.Reason {
			break
		}
		began = p.Time
	}
	return began
}

func moves(op *events.Operation) []Move {
	var all []Move
	for _, p := range op.Events {
		if p.Step == nil || p.Step.Moved == nil {
			continue
		}
		move := Move{p.Step.Member, *p.Step.Moved}
		if i := slices.IndexFunc(all, func(m Move) bool { return m.Member == move.Member }); i >= 0 {
			all[i] = move
		} else {
			all = append(all, move)
		}
	}
	return all
}
