package explain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
)

func record(namespace, id, parent string, all ...events.Progress) *events.Operation {
	op := &events.Operation{}
	for i, p := range append([]events.Progress{{Kind: events.Accepted}}, all...) {
		p.Namespace, p.Operation, p.Parent, p.Number, p.Time = namespace, id, parent, i+1, time.Unix(int64(i+1), 0)
		op.Apply(p)
	}
	return op
}

func step(name events.StepName, member string, evidence ...string) events.Progress {
	return events.Progress{Kind: events.Stepped, Step: &events.Step{Name: name, Member: member, Evidence: evidence}}
}

func started(child string) events.Progress {
	return events.Progress{Kind: events.Stepped, Step: &events.Step{Name: events.StepChildStarted, Child: child}}
}

func TestAStepRestsOnlyOnEarlierEvidenceForItsOwnMember(t *testing.T) {
	acts := Acts(record("demo", "shrink", "",
		step(events.StepProven, "store-4", "first"),
		step(events.StepPointOfNoReturn, ""),
		step(events.StepForgotten, "store-4"),
		step(events.StepProven, "store-4", "second"),
		step(events.StepResized, "store-4"),
		step(events.StepVolumesDeleted, "store-3"),
		step(events.StepProven, "store-3", "too late"),
		step(events.StepResized, ""),
		step("FromALaterVersion", "node-1", "its own"),
	))
	got := map[events.StepName][]string{}
	for _, act := range acts {
		if got[act.Step] = act.Evidence; act.Proof != nil {
			got[act.Step] = act.Proof.Evidence
		}
	}
	require.Len(t, acts, 5)
	require.Equal(t, map[events.StepName][]string{
		events.StepPointOfNoReturn: {"first"}, events.StepForgotten: {"first"}, events.StepResized: {"second"},
		events.StepVolumesDeleted: nil, "FromALaterVersion": {"its own"},
	}, got)
}

func TestAWaitBeginsWithItsReason(t *testing.T) {
	wait := func(reason, message string) events.Progress {
		return events.Progress{Kind: events.Waiting, Blocker: &events.Blocker{Reason: reason, Message: message}}
	}
	op := record("demo", "shrink", "", wait("NoLeader", ""), wait("NoPermit", "in 20s"), wait("NoPermit", "in 10s"))
	require.Equal(t, op.Events[2].Time, Brief(op).Since)
}

func TestChildren(t *testing.T) {
	node := record(events.ClusterScope, "retire", "", started("move"), started("lost"))
	move := record("demo", "move", "retire", started("elsewhere"), started("move"))
	e := Of(node, []*events.Operation{record("shop", "move", ""), node, move, record("shop", "elsewhere", "move"), record("demo", "move", "move", started("move"))})
	require.Len(t, e.Children, 1)
	require.Equal(t, "demo", e.Children[0].Namespace)
	require.Equal(t, []string{"lost"}, e.Missing)
	require.Equal(t, []string{"elsewhere"}, e.Children[0].Missing, "only an operation on nodes reaches across namespaces")
}
