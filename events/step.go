package events

import "fmt"

// StepName identifies a step to programs. Messages are for people, and may change.
type StepName string

// The steps, roughly in the order in which they happen.
const (
	StepExcluded        StepName = "Excluded"        // the data system was told to empty a member
	StepMoving          StepName = "Moving"          // a member's data is on its way; see Step.Moved
	StepEmptied         StepName = "Emptied"         // a member reports that it holds nothing
	StepPermitted       StepName = "Permitted"       // the budgets allow a member's pod to be stopped
	StepPointOfNoReturn StepName = "PointOfNoReturn" // the operation can no longer be cancelled
	StepProven          StepName = "Proven"          // fresh evidence shows a member empty; see Step.Evidence
	StepForgotten       StepName = "Forgotten"       // the data system let a member go
	StepResized         StepName = "Resized"         // the StatefulSet's size was changed
	StepStopped         StepName = "Stopped"         // a member's pod is gone
	StepVolumesDeleted  StepName = "VolumesDeleted"
	StepVolumesKept     StepName = "VolumesKept"
	StepStarted         StepName = "Started"   // a new member's pod is ready
	StepAdmitted        StepName = "Admitted"  // a member takes data
	StepAvailable       StepName = "Available" // a new member's pod has been ready for its window
	StepCleared         StepName = "Cleared"   // Handover's entries for a removed member are gone

	StepStandInMade StepName = "StandInMade" // a StatefulSet was made to hold a member's data for a while
	StepCopying     StepName = "Copying"     // a twin is being filled; see Step.Moved
	StepCopied      StepName = "Copied"      // a twin has a whole copy, and is Available
	StepReleased    StepName = "Released"    // a complete request lets a held swap commit
	StepGateOpen    StepName = "GateOpen"    // nothing stands against the commit; see Step.Evidence
	StepCommitted   StepName = "Committed"   // a twin has taken a member's place
	StepVolumesMade StepName = "VolumesMade" // a replaced member has new claims
	StepRecreated   StepName = "Recreated"   // a replaced member runs again, empty

	StepCancelRequested StepName = "CancelRequested"
	StepUndoing         StepName = "Undoing"      // the operation turned back
	StepWishDeferred    StepName = "WishDeferred" // the spec changed, and will be served next
	StepChildStarted    StepName = "ChildStarted" // see Step.Child
	StepChildEnded      StepName = "ChildEnded"
)

// Step is something that an operation did or saw.
type Step struct {
	Name   StepName  `json:"name"`
	Member string    `json:"member,omitempty"`
	Moved  *Movement `json:"moved,omitempty"`
	// Evidence lists the observations on which an irreversible step rests.
	Evidence []string `json:"evidence,omitempty"`
	// Child is the id of an operation that this one started.
	Child string `json:"child,omitempty"`
	// Namespace is that of the child, if it is not the operation's own.
	Namespace string `json:"namespace,omitempty"`
	// Node is the node that a retirement's step is about.
	Node string `json:"node,omitempty"`
	// Was is the role that the spec gave a node before, or "" for none.
	Was NodeRole `json:"was,omitempty"`
}

// Movement says how much of a member's data has left it, in the data system's own unit.
type Movement struct {
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
	Unit  string `json:"unit"`
}

// Percent is the share that has moved, rounded down. With nothing to move it is 100.
func (m Movement) Percent() int {
	if m.Total <= 0 {
		return 100
	}
	return int(100 * m.Done / m.Total)
}

func (m Movement) String() string { return fmt.Sprintf("%d of %d %s", m.Done, m.Total, m.Unit) }
