package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/handover-dev/handover/events"
)

// Step returns the event for a step.
func Step(step events.Step, format string, args ...any) events.Progress {
	return events.Progress{Kind: events.Stepped, Step: &step, Message: fmt.Sprintf(format, args...)}
}

// Blocked returns an event that is explained by a blocker: a wait, a rejection or a failure.
func Blocked(kind events.Kind, blocker events.Blocker) events.Progress {
	return events.Progress{Kind: kind, Blocker: &blocker, Message: blocker.String()}
}

// NotFound refuses a request that names an operation which does not exist.
func NotFound(r *Record) events.Blocker {
	return events.Blocker{
		Reason: "OperationNotFound", Message: fmt.Sprintf("namespace %s has no operation %s", r.Namespace, r.ID),
		Remedy: "list them with: handover get operations",
	}
}

// List words some names, and counts the rest if they are many.
func List(names []string) string {
	const most = 6
	if len(names) > most {
		names = append(slices.Clone(names[:most-1]), fmt.Sprintf("%d more", len(names)-most+1))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// The sources of requests that the planner makes in a user's name.
const (
	SourceSpec        = "handover/spec"
	SourceAnnotation  = "handover/annotation"
	SourceEviction    = "handover/eviction"
	SourceRetirement  = "handover/retirement"
	SourceYurtCluster = "handover/yurtcluster"
)

// CancelRequested reports whether someone has asked for the operation to be cancelled.
func (r *Record) CancelRequested() bool { return r.Did(events.StepCancelRequested, "") }

// PastPointOfNoReturn reports whether the record says that it is too late to cancel.
func (r *Record) PastPointOfNoReturn() bool { return r.Did(events.StepPointOfNoReturn, "") }
