package retire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

type edit = func(*pod)

func newPod(name string, edits ...edit) *pod {
	p := &pod{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: name, UID: types.UID(name)}}}
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func ownedBy(kind, name string) edit {
	return func(p *pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	}
}

func game(state events.ServerState) edit {
	return func(p *pod) {
		p.Labels = map[string]string{v1alpha1.FleetLabel: "arena", v1alpha1.StateLabel: string(state)}
	}
}

func withClaim(p *pod) {
	p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
}

func onLocalDisk(p *pod) { p.pinned = "data" }

func tolerant(p *pod) {
	p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func newCluster(name string, onRetire v1alpha1.Departure) *v1alpha1.DataCluster {
	return &v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "demo", Name: name}, Spec: v1alpha1.DataClusterSpec{StatefulSet: name, OnRetire: onRetire}}
}

func newNode(name, zone string, pods ...*pod) *node {
	for _, p := range pods {
		p.Spec.NodeName = name
	}
	return &node{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}, pods: pods, volumes: &volumes{}}
}

// underway returns an operation that has been planned, and has cordoned its nodes.
func underway(data events.RequestData, nodes ...*node) *situation {
	s := &situation{
		op: &record.Record{}, nodes: nodes, elsewhere: []string{"a", "b"}, tried: map[bus.Key]*events.Blocker{},
		clusters: []*v1alpha1.DataCluster{newCluster("db", ""), newCluster("cache", ""), newCluster("quick", v1alpha1.DepartByEviction)},
	}
	s.op.Apply(events.Progress{Operation: "op", Kind: events.Accepted, Request: &events.Request{Data: data}})
	s.judge()
	s.op.Apply(events.Progress{Kind: events.Planned, Plan: new(s.plan())})
	for _, n := range nodes {
		s.markFor(n).put(n.Node)
		s.op.Apply(record.Step(n.step(events.StepCordoned), "cordoned"))
	}
	return s
}

// pass plays one pass in which nothing that is tried succeeds yet, and returns what it does.
func pass(s *situation) (done []string) {
	for !s.op.Ended() {
		switch a := decide(s).(type) {
		case write:
			s.op.Apply(a.entry)
		case replace:
			s.tried[a.pod.key()], done = nil, append(done, "replace "+a.pod.Name)
		case evict:
			s.tried[a.pod.key()], done = nil, append(done, "evict "+a.pod.Name)
		case askCaughtUp:
			s.tried[a.member], done = &events.Blocker{Reason: "CatchingUp"}, append(done, "ask "+a.member.Name)
		case endSession:
			a.pod.DeletionTimestamp, done = &metav1.Time{}, append(done, "end "+a.pod.Name)
		case cancelChild:
			a.child.Apply(record.Step(events.Step{Name: events.StepCancelRequested}, ""))
			done = append(done, "cancel "+a.child.Target)
		case change:
			a.edit(a.node.Node)
		case retireNode:
			return append(done, "retire "+a.node.Name)
		default:
			return done
		}
	}
	return done
}

func member(cluster, ordinal string, edits ...edit) *pod {
	return newPod(cluster+"-"+ordinal, append(edits, ownedBy("StatefulSet", cluster))...)
}

func replacing(target, node, parent string, steps ...events.StepName) child {
	c := child{&record.Record{}, node}
	c.Apply(events.Progress{Namespace: "demo", Operation: "replace-" + target, Target: target, Parent: parent, Kind: events.Accepted})
	for _, name := range steps {
		c.Apply(record.Step(events.Step{Name: name}, "done"))
	}
	return c
}

func TestFates(t *testing.T) {
	for p, want := range map[*pod]events.Fate{
		newPod("mirror", func(p *pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"} }): events.FateStay,
		newPod("agent", ownedBy("DaemonSet", "agent"), onLocalDisk):                                              events.FateStay,
		newPod("job", func(p *pod) { p.Status.Phase = corev1.PodSucceeded }):                                     events.FateStay,
		newPod("reserved", game(events.ServerReserved)):                                                          events.FateSession,
		newPod("idle", game(events.ServerReady)):                                                                 events.FateRefill,
		newPod("web", ownedBy("ReplicaSet", "web"), tolerant):                                                    events.FateEvict,
		member("unmanaged", "0", withClaim, onLocalDisk):                                                         events.FateBlocks,
		member("db", "0", withClaim):                                                                             events.FateReplace,
		member("db", "1", tolerant):                                                                              events.FateBlocks,
		member("quick", "0", withClaim):                                                                          events.FateMove,
		member("quick", "1", withClaim, onLocalDisk):                                                             events.FateReplace,
		member("quick", "2"):                                                                                     events.FateReplace,
	} {
		s := underway(events.RequestData{}, newNode("n", "a", p))
		s.judge()
		require.Equal(t, want, p.fate, p.Name)
	}
}

func TestAPodThatComesBackDespiteTheCordonIsNotEvictedForEver(t *testing.T) {
	s := underway(events.RequestData{}, newNode("n", "a", newPod("first", tolerant)))
	s.nodes[0].pods = []*pod{newPod("second", tolerant)}
	s.judge()
	require.Equal(t, []string{"retire n"}, pass(s))
}

func TestClustersGoSideBySideAndTheirMembersInTurn(t *testing.T) {
	s := underway(events.RequestData{}, newNode("n", "a", member("db", "0"), member("db", "1"), newPod("web")), newNode("m", "b", member("cache", "0"), member("db", "2")))
	require.Equal(t, []string{"replace db-0", "replace cache-0"}, pass(s))
}

func TestEvictionsKeepToOneZoneAndPassOverABusyNode(t *testing.T) {
	s := underway(events.RequestData{},
		newNode("busy", "a", newPod("match", game(events.ServerAllocated)), newPod("neighbour")),
		newNode("n", "b", newPod("first")), newNode("m", "b", newPod("second")), newNode("later", "c", newPod("third")))
	require.Equal(t, []string{"evict first", "evict second"}, pass(s))
}

func TestAPassThatWasSlowToReadStillActs(t *testing.T) {
	s := underway(events.RequestData{}, newNode("n", "a", newPod("web")))
	s.observed = s.started.Add(2 * patience)
	s.now = s.observed
	require.Equal(t, []string{"evict web"}, pass(s))
}

func TestThePlanWarnsOfAMemberThatCanPreempt(t *testing.T) {
	s := underway(events.RequestData{}, newNode("n", "a",
		member("db", "0", func(p *pod) { p.Spec.Priority = new(int32(10)) }),
		member("db", "1", func(p *pod) { p.Spec.Priority, p.Spec.PreemptionPolicy = new(int32(10)), new(corev1.PreemptNever) }),
		member("db", "2")))
	require.Len(t, s.op.Plan.Warnings, 1)
	require.Contains(t, s.op.Plan.Warnings[0], "db-0 has the priority class")
}

func TestOnlyForceEndsASessionAndOnlyAtTheDeadline(t *testing.T) {
	after := func(passed time.Duration, data events.RequestData) (*situation, []string) {
		s := underway(data, newNode("n", "a", newPod("match", game(events.ServerAllocated)), newPod("web")))
		s.started, s.now = s.op.Seen.Add(passed), s.op.Seen.Add(passed)
		return s, pass(s)
	}
	s, done := after(1000*time.Hour, events.RequestData{})
	require.Empty(t, done)
	require.Equal(t, "SessionRunning", s.op.Blocker.Reason)

	s, done = after(time.Minute, events.RequestData{DeadlineSeconds: 60})
	require.Empty(t, done)
	require.Equal(t, events.Failed, s.op.State)
	require.Contains(t, s.op.Message, "demo/match; also left: demo/web")

	_, done = after(59*time.Second, events.RequestData{DeadlineSeconds: 60, Force: true})
	require.Empty(t, done)
	_, done = after(time.Minute, events.RequestData{DeadlineSeconds: 60, Force: true})
	require.Equal(t, []string{"end match"}, done)
}

func TestAnEmptyNodeIsNotRetiredWhileItsDataIsOnTheWay(t *testing.T) {
	for name, c := range map[string]struct {
		was  []*pod
		edit func(*situation)
	}{
		"a child": {edit: func(s *situation) { s.children = []child{replacing("db-0", "n", "op")} }},
		"a replacement whose record is lost": {edit: func(s *situation) {
			s.clusters[0].Status.Operation = &v1alpha1.OperationStatus{Phase: v1alpha1.PhaseCommitted, Swap: &v1alpha1.SwapStatus{Replacement: &v1alpha1.Replacement{Node: "n"}}}
		}},
		"a member that catches up": {was: []*pod{member("quick", "0", withClaim)}, edit: func(s *situation) { s.nodes[0].pods = nil }},
		"one that was to be replaced, and was evicted instead": {was: []*pod{member("db", "0", withClaim)}, edit: func(s *situation) {
			s.op.Apply(record.Step(s.nodes[0].pods[0].step(events.StepEvicted), "evicted"))
			s.nodes[0].pods = nil
		}},
		"a pod that waits for it": {edit: func(s *situation) { s.nodes[0].volumes.stranded = []events.Blocker{{Reason: "VolumeStranded"}} }},
	} {
		s := underway(events.RequestData{}, newNode("n", "a", c.was...))
		c.edit(s)
		require.NotContains(t, pass(s), "retire n", name)
	}
}

func TestCancellingUndoesOnlyOurs(t *testing.T) {
	ours, theirs := newNode("ours", "a", newPod("web")), newNode("theirs", "a", newPod("api"))
	theirs.Spec.Unschedulable = true
	s := underway(events.RequestData{}, ours, theirs)
	s.children = []child{replacing("db-0", "ours", "op"), replacing("cache-0", "ours", "op", events.StepPointOfNoReturn), replacing("quick-0", "ours", "")}
	s.op.Apply(record.Step(events.Step{Name: events.StepCancelRequested}, ""))

	require.Equal(t, []string{"cancel db-0"}, pass(s))
	require.False(t, ours.Spec.Unschedulable)
	require.True(t, theirs.Spec.Unschedulable)
	require.Empty(t, ours.Annotations)
	require.Empty(t, theirs.Annotations)
	require.Equal(t, events.Waiting, s.op.State)

	s.children[0].Apply(events.Progress{Kind: events.Cancelled})
	require.Empty(t, pass(s))
	require.Equal(t, events.Cancelled, s.op.State)
	require.Contains(t, s.op.Message, "demo/cache-0 goes on")
}

func TestAStoredMarkIsRead(t *testing.T) {
	n := newNode("n", "a")
	n.Annotations = map[string]string{v1alpha1.RetiringAnnotation: `{"format":1,"operation":"op","source":"ci","deadlineSeconds":60,"tolerant":["u"]}`}
	require.Equal(t, &mark{Format: 1, Operation: "op", Source: "ci", DeadlineSeconds: 60, Tolerant: []types.UID{"u"}}, markOf(n.Node))
}
