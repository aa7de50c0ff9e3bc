package intake

import (
	"cmp"
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// These are in docs/limits.md.
const (
	maxOnTarget    = 100
	maxInNamespace = 1000
	// maxOnNodes is two for each node of the largest cluster that Kubernetes supports.
	maxOnNodes = 10_000
)

// pace lets a script ask for something on every node at once, and slows one that has run away.
var pace = bus.Pace{Burst: 5000, PerSecond: 5}

// refusalOf returns the first limit that stands in a request's way, alone or in a burst.
func refusalOf(request events.Request, records *record.Store, unfinished []string) *events.Blocker {
	return cmp.Or(noRoom(request, records), overLimit(request, unfinished))
}

// makesRoom reports whether a request brings another operation to its end.
func makesRoom(request events.Request) bool {
	return request.Verb == events.VerbCancel || request.Verb == events.VerbComplete
}

// overLimit refuses a request for which the unfinished operations of its namespace leave no room.
// It is given their targets. Those come from a mirror, so a limit can be passed by a few.
func overLimit(request events.Request, unfinished []string) *events.Blocker {
	full := func(where string, limit int) *events.Blocker {
		return &events.Blocker{
			Reason: "TooManyOperations", Message: fmt.Sprintf("%s has reached its limit of %d unfinished operations", where, limit),
			Remedy: "see what they wait for with: handover get operations; when some have ended or are cancelled, send this under a new id",
		}
	}
	onTarget := 0
	for _, target := range unfinished {
		if target == request.Target {
			onTarget++
		}
	}
	switch {
	case onTarget >= maxOnTarget:
		return full(request.Target, maxOnTarget)
	case makesRoom(request):
		return nil
	case request.Namespace == events.ClusterScope && len(unfinished) >= maxOnNodes:
		return full("the cluster", maxOnNodes)
	case request.Namespace != events.ClusterScope && len(unfinished) >= maxInNamespace:
		return full("namespace "+request.Namespace, maxInNamespace)
	}
	return nil
}

// noRoom keeps the last of the stream of records for other namespaces, and for the operations that are under way.
func noRoom(request events.Request, records *record.Store) *events.Blocker {
	if !records.IsCrowding(request.Namespace) || makesRoom(request) && records.Unfinished.Has(bus.Key{Namespace: request.Namespace, Name: request.Target}) {
		return nil
	}
	return &events.Blocker{
		Reason: "TooManyRecords", Message: fmt.Sprintf("stream %s is nearly full, and over a quarter of it is from namespace %s", events.ProgressStream, request.Namespace),
		Remedy: "stop whatever sends so many requests; make room with: nats stream edit " + events.ProgressStream + " --max-bytes SIZE; a minute later, send this under a new id",
	}
}
