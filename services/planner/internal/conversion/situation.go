// Package conversion has the plans that make nodes what the YurtCluster says.
//
// A rollout walks the nodes that differ from one edition of the spec, and starts a child for each whose turn it is.
// A user's convert or revert only edits the node sets and waits, so that it too gets a canary and obeys a halt.
package conversion

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// recheck is for what no fact announces.
const recheck = 5 * time.Second

// situation is all that a decision rests on.
type situation struct {
	op  *record.Record
	now time.Time

	// cluster was read live, and is nil if there is none. With one, either config or invalid is set.
	cluster *v1alpha1.YurtCluster
	config  *yurt.Config
	invalid error
	// ahead is the id of an earlier operation that this one must wait for, or "".
	ahead string

	// An operation on one node has that as it was read live, or nil if it is gone.
	node    *corev1.Node
	command *wire.NodeCommand
	// rollout is the latest event of the rollout that is under way, if any is.
	rollout events.Progress
	// silence is why the converter gave no answer, and rechecked that it has given one.
	silence   error
	rechecked bool

	// A rollout has all nodes, and the names of those whose children have not ended.
	standings []yurt.Standing
	running   map[string]bool
}

func (s *situation) setCluster(cluster *v1alpha1.YurtCluster) {
	if s.cluster = cluster; cluster != nil {
		s.config, s.invalid = yurt.Resolve(cluster)
	}
}

// current reports whether a rollout or its child is for the present spec. Their ids begin with its edition.
func (s *situation) current() bool {
	return s.config != nil && strings.HasPrefix(s.op.ID, yurt.Edition(s.cluster)+"-")
}

// wait records a blocker once, and then rests.
func (s *situation) wait(blocker events.Blocker, again time.Duration) action {
	if s.op.State == events.Waiting && *s.op.Blocker == blocker {
		return idle{again}
	}
	return write{record.Blocked(events.Waiting, blocker)}
}

func (s *situation) queue() action {
	return s.wait(events.Blocker{
		Reason: "Queued", Rule: events.OneAtATime, Message: s.ahead + " comes first", Remedy: "follow it with: handover watch " + s.ahead,
	}, recheck)
}

func (s *situation) converterSilent() action {
	return s.wait(events.Blocker{
		Reason: "ConverterSilent", Message: "the node-converter does not answer",
		Remedy: "turn it on with the chart's services.node-converter.enabled, or see why with: handover doctor",
	}, recheck)
}

func end(kind events.Kind, format string, args ...any) action {
	return write{events.Progress{Kind: kind, Message: fmt.Sprintf(format, args...)}}
}

func step(name events.StepName, node, format string, args ...any) action {
	return write{record.Step(events.Step{Name: name, Member: node}, format, args...)}
}

// noun is what a role makes of a node.
func noun(role events.NodeRole) string {
	return map[events.NodeRole]string{"": "a plain node", events.CloudNode: "a cloud node", events.EdgeNode: "an edge node"}[role]
}

func troubleOf(node yurt.Standing) events.Blocker {
	trouble := *node.Trouble
	trouble.Message = node.Node.Name + ": " + trouble.Message
	return trouble
}
