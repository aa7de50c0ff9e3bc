package conversion

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// world plays a plan's actions on a situation, with no bus and no Kubernetes.
type world struct {
	*situation
	nodes []*corev1.Node
}

func newWorld(t testing.TB, spec string, names ...string) *world {
	cluster := &v1alpha1.YurtCluster{ObjectMeta: metav1.ObjectMeta{UID: "abcd"}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &cluster.Spec))
	w := &world{situation: &situation{now: time.Unix(0, 0)}}
	w.edit(cluster, func(*v1alpha1.YurtClusterSpec) {})
	for _, name := range names {
		w.nodes = append(w.nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	w.node = w.nodes[0]
	return w
}

// edit changes the spec, and has the converter prepare for it.
func (w *world) edit(cluster *v1alpha1.YurtCluster, change func(*v1alpha1.YurtClusterSpec)) {
	change(&cluster.Spec)
	cluster.Generation++
	cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionPrepared, Status: metav1.ConditionTrue, ObservedGeneration: cluster.Generation}}
	w.setCluster(cluster)
}

func accepted(order uint64, id, parent string, request events.Request) *record.Record {
	op := &record.Record{Order: order}
	op.Apply(events.Progress{Number: 1, Kind: events.Accepted, Operation: id, Parent: parent, Verb: request.Verb, Target: request.Target, Request: &request})
	return op
}

func (w *world) startRollout() {
	w.op = accepted(1, yurt.Edition(w.cluster)+"-x", "", events.Request{Verb: events.VerbRollout})
}

// run applies actions until the plan rests or ends, and returns the nodes whose children it started.
func (w *world) run(decide func(*situation) action) (started []string) {
	w.running, w.standings = map[string]bool{}, nil
	for i := 0; w.config != nil && i < len(w.nodes); i++ {
		w.standings = append(w.standings, w.config.Assess(w.nodes[i]))
	}
	for !w.op.Ended() {
		switch a := decide(w.situation).(type) {
		case idle:
			return started
		case write:
			w.op.Apply(a.entry)
			w.op.Seen = w.now
		case start:
			for _, request := range a.requests {
				w.op.Apply(record.Step(events.Step{Name: events.StepChildStarted, Member: request.Target}, ""))
				w.running[request.Target], started = true, append(started, request.Target)
			}
		case command:
			w.command = a.command
		case assign:
			w.edit(w.cluster, func(spec *v1alpha1.YurtClusterSpec) { _ = yurt.Assign(spec, w.node, a.role) })
		case askRecheck:
			w.rechecked = true
			yurt.Note(w.node, yurt.RecordOf(w.node), nil)
		}
	}
	return started
}

func (w *world) convert(i int) {
	goal := w.config.GoalOf(w.nodes[i])
	w.nodes[i].Labels[v1alpha1.EdgeWorkerLabel] = yurt.Label(goal.Role)
	yurt.Note(w.nodes[i], &yurt.Record{Goal: goal, Touched: true, Checked: yurt.Boot(w.nodes[i])}, nil)
}

func (w *world) fail(i int) {
	yurt.Note(w.nodes[i], &yurt.Record{Touched: true}, &yurt.Trouble{
		State: yurt.Failed, Revision: w.config.GoalOf(w.nodes[i]).Revision, Blocker: events.Blocker{Reason: "HubNotReady", Message: "no hub"},
	})
}

const allEdge = `{edgeNodes: {namePattern: .}, rollout: {maxUnavailable: 5}}`

func TestABatchSoaksOnThePlannersOwnClock(t *testing.T) {
	w := newWorld(t, allEdge, "a", "b", "c", "d")
	w.startRollout()
	require.Equal(t, []string{"a"}, w.run(decideRollout))
	w.convert(0)
	w.now = w.now.Add(time.Hour)
	require.Empty(t, w.run(decideRollout), "the time that the change took is no soak")
	w.now = w.now.Add(89 * time.Second)
	require.Empty(t, w.run(decideRollout))
	w.now = w.now.Add(time.Second)
	require.Equal(t, []string{"b", "c"}, w.run(decideRollout))
}

func TestANodeThatGoesSilentWhileItSoaksHaltsTheRollout(t *testing.T) {
	w := newWorld(t, allEdge, "a", "b")
	w.startRollout()
	w.run(decideRollout)
	w.convert(0)
	w.run(decideRollout)
	w.node.Status.Conditions[0].Status, w.now = corev1.ConditionUnknown, w.now.Add(time.Hour)
	require.Empty(t, w.run(decideRollout))
	require.Contains(t, w.op.Message, "halted at a. a: it stopped being Ready")

	w.node.Status.Conditions[0].Status, w.now = corev1.ConditionTrue, w.now.Add(time.Hour)
	require.Empty(t, w.run(decideRollout))
	require.Equal(t, yurt.ReasonSoaking, w.op.Blocker.Reason)
}

func TestAFailedSoakOutlastsAnEditThatChangesNothingForTheNode(t *testing.T) {
	w := newWorld(t, allEdge, "a", "b")
	w.startRollout()
	w.run(decideRollout)
	w.convert(0)
	w.node.Status.Conditions[0].Status = corev1.ConditionUnknown
	w.edit(w.cluster, func(spec *v1alpha1.YurtClusterSpec) { spec.EdgeNodes.Names = []string{"later"} })
	require.Empty(t, w.run(decideRollout))
	require.False(t, w.op.Ended(), "the next rollout would give b the same hub")
	require.Equal(t, yurt.ReasonStillHalted, w.op.Blocker.Reason)

	w.edit(w.cluster, func(spec *v1alpha1.YurtClusterSpec) { spec.YurtVersion = "v1.7.1" })
	w.run(decideRollout)
	require.Equal(t, events.Cancelled, w.op.State)
}

func TestAnEditOfTheSpecCutsNoSoakShort(t *testing.T) {
	w := newWorld(t, allEdge, "a", "b")
	w.startRollout()
	w.run(decideRollout)
	w.convert(0)
	w.edit(w.cluster, func(spec *v1alpha1.YurtClusterSpec) { spec.CloudNodes.Names = []string{"b"} })
	require.Empty(t, w.run(decideRollout))
	require.False(t, w.op.Ended())
	w.now = w.now.Add(time.Hour)
	require.Empty(t, w.run(decideRollout))
	require.Equal(t, events.Cancelled, w.op.State)
}

func TestAHaltOutlastsItsRecordButNotItsSpec(t *testing.T) {
	w := newWorld(t, allEdge, "a", "b")
	w.fail(0)
	w.startRollout()
	require.Empty(t, w.run(decideRollout))
	require.Equal(t, "the rollout has halted at a. a: no hub", w.op.Message)

	w.edit(w.cluster, func(spec *v1alpha1.YurtClusterSpec) { spec.YurtVersion = "v1.7.1" })
	w.startRollout()
	require.Equal(t, []string{"a"}, w.run(decideRollout))
}

func TestRevertsComeFirstThenTheCloudAndTheControlPlaneLast(t *testing.T) {
	w := newWorld(t, `{edgeNodes: {names: [a]}, cloudNodes: {names: [b, c]}, rollout: {soak: 0s}}`, "a", "b", "c", "d")
	w.nodes[1].Labels[yurt.ControlPlaneLabels[0]] = ""
	yurt.Note(w.nodes[3], &yurt.Record{Touched: true}, nil)
	w.startRollout()
	require.Equal(t, []string{"d"}, w.run(decideRollout))
	yurt.Note(w.nodes[3], nil, nil)
	for _, i := range []int{2, 1, 0} {
		require.Equal(t, []string{w.nodes[i].Name}, w.run(decideRollout))
		w.convert(i)
	}
	w.run(decideRollout)
	require.Equal(t, events.Succeeded, w.op.State)
}

func TestNoNodeStartsBeforeTheClusterIsPrepared(t *testing.T) {
	w := newWorld(t, allEdge, "a")
	w.cluster.Generation++
	w.startRollout()
	require.Empty(t, w.run(decideRollout))
	require.Equal(t, "Preparing", w.op.Blocker.Reason)
}

func TestAChildWithdrawsItsCommandHoweverItEnds(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		want events.Kind
	}{
		"converted":    {func(w *world) { w.convert(0) }, events.Succeeded},
		"failed":       {func(w *world) { w.fail(0) }, events.Failed},
		"went offline": {func(w *world) { w.node.Status.Conditions = nil }, events.Cancelled},
		"left":         {func(w *world) { w.node = nil }, events.Cancelled},
		"a new version must have its own canary": {func(w *world) {
			w.edit(w.cluster, func(spec *v1alpha1.YurtClusterSpec) { spec.YurtVersion = "v1.7.1" })
		}, events.Cancelled},
	} {
		w := newWorld(t, allEdge, "a")
		w.op = accepted(2, yurt.Edition(w.cluster)+"-x-1", "parent", events.Convert("a", events.EdgeNode))
		w.run(decideChild)
		require.NotNil(t, w.command, name)
		c.then(w)
		w.run(decideChild)
		require.Equal(t, c.want, w.op.State, name)
		require.Nil(t, w.command, name)
	}
}

func TestARequestTriesAFailedNodeOnceMore(t *testing.T) {
	w := newWorld(t, allEdge, "a")
	w.fail(0)
	w.op = accepted(1, "again", "", events.Convert("a", events.EdgeNode))
	w.run(decideRequest)
	require.Equal(t, "AwaitingTurn", w.op.Blocker.Reason)
	w.fail(0)
	w.run(decideRequest)
	require.Equal(t, "failed a: no hub", fmt.Sprint(w.op.State, " ", w.op.Message))
}

func TestARequestSaysWhatDriftedAndRepairsItOnce(t *testing.T) {
	w := newWorld(t, allEdge, "a")
	goal := w.config.GoalOf(w.node)
	drift := func() {
		w.rechecked = false
		yurt.Note(w.node, &yurt.Record{Touched: true}, &yurt.Trouble{State: yurt.Drifted, Revision: goal.Revision, Blocker: events.Blocker{Message: "no drop-in"}})
		w.run(decideRequest)
	}
	w.op = accepted(1, "check", "", events.Convert("a", events.EdgeNode))
	w.run(decideRequest)
	drift()
	require.True(t, w.op.Did(events.StepRepairing, "a"))
	require.Equal(t, "AwaitingTurn", w.op.Blocker.Reason)

	yurt.Note(w.node, &yurt.Record{Change: &yurt.Change{Stage: yurt.Converting}}, nil)
	w.run(decideRequest)
	drift()
	require.Equal(t, "failed a: no drop-in", fmt.Sprint(w.op.State, " ", w.op.Message))
}

func TestARequestThatCannotBeMetChangesNothing(t *testing.T) {
	w := newWorld(t, `{cloudNodes: {names: [a]}, edgeNodes: {excludedNamePattern: a}}`, "a")
	w.op = accepted(1, "id", "", events.Convert("a", events.EdgeNode))
	w.run(decideRequest)
	require.Equal(t, events.Rejected, w.op.State)
	require.Contains(t, w.op.Message, "spec.edgeNodes.excludedNamePattern (a) leaves a out")
	require.Equal(t, []string{"a"}, w.cluster.Spec.CloudNodes.Names)
}

func TestOneAtATimeOnANode(t *testing.T) {
	user, child := func(order uint64) *record.Record { return accepted(order, "user", "", events.Revert("a")) },
		func(order uint64) *record.Record { return accepted(order, "child", "parent", events.Revert("a")) }
	assigned, other := user(1), accepted(1, "other", "", events.Request{Verb: "retire", Target: "a"})
	assigned.Apply(record.Step(events.Step{Name: events.StepAssigned, Member: "a"}, ""))
	require.True(t, holdsUp(child(1), child(2)))
	require.True(t, holdsUp(user(1), user(2)))
	require.True(t, holdsUp(other, child(2)))
	require.False(t, holdsUp(child(2), child(1)))
	require.False(t, holdsUp(user(1), child(2)), "it waits for that child")
	require.False(t, holdsUp(assigned, user(2)), "a later wish must not wait for a node that is offline")

	w := newWorld(t, allEdge, "a")
	w.op, w.ahead = accepted(2, yurt.Edition(w.cluster)+"-x-1", "parent", events.Convert("a", events.EdgeNode)), "other"
	w.run(decideChild)
	require.Equal(t, events.OneAtATime, w.op.Blocker.Rule)
	require.Nil(t, w.command)
}
