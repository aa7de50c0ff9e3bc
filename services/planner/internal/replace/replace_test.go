package replace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/services/planner/internal/replace"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const member, standIn = "db-0", "in-0"

// scene is a replacement at one stage, in which every answer is yes until a test says otherwise.
type scene struct{ *datacluster.Situation }

func at(stage v1alpha1.ReplacementStage, intent v1alpha1.MemberIntent, holder string) scene {
	now := time.Unix(1000, 0)
	intent.Operation = "op"
	swap := &v1alpha1.SwapStatus{Source: member, Twin: standIn, Identity: v1alpha1.Identity{LogicalID: member}, Replacement: &v1alpha1.Replacement{
		Stage: stage, StandIn: "in", Pod: "old", Claims: []v1alpha1.ReplacedClaim{{Template: "data", UID: "claim", Volume: "pv", Size: "2Gi"}},
	}}
	if stage == v1alpha1.StageMovingBack || stage == v1alpha1.StageDropping {
		swap.Source, swap.Twin = standIn, member
	}
	phase := v1alpha1.PhaseCommitted
	if stage == v1alpha1.StageMovingOut && holder == member {
		phase = v1alpha1.PhaseRunning
	}
	cluster := &v1alpha1.DataCluster{Spec: v1alpha1.DataClusterSpec{StatefulSet: "db"}, Status: v1alpha1.DataClusterStatus{
		Slots: []v1alpha1.Slot{{LogicalID: member, Member: holder}}, Intent: v1alpha1.Intent{Members: []v1alpha1.MemberIntent{intent}},
		Operation: &v1alpha1.OperationStatus{ID: "op", Target: member, Phase: phase, From: 1, To: 1, Swap: swap},
	}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data-db-0", UID: "claim"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}}
	volume := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete, ClaimRef: &corev1.ObjectReference{UID: "claim"},
	}}
	s := scene{&datacluster.Situation{
		View: datacluster.View{
			Cluster: cluster, Command: &wire.Command{}, Result: &wire.Result{Goals: []wire.Goal{{Member: intent.Name, Reached: true}}},
			StatefulSet: &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
				Selector: &metav1.LabelSelector{}, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
			}},
			Pods: []*corev1.Pod{pod(member, "old"), pod(standIn, "in")},
		},
		Now: now,
		Op: &record.Record{Seen: now, FirstSeen: now, Operation: events.Operation{
			ID: "op", Target: member, Request: new(events.Replace("", member)), Plan: &events.Plan{},
		}},
		Claims: []*corev1.PersistentVolumeClaim{claim}, Volumes: map[string]*corev1.PersistentVolume{"pv": volume},
		Proof:    &datacluster.Proof{Member: intent.Name, Received: now, ProofAnswer: wire.ProofAnswer{Empty: true}},
		Gate:     &datacluster.Gate{Twin: swap.Twin, Received: now, GateAnswer: wire.GateAnswer{OpenFor: swap.Twin}},
		Consents: map[string]wire.Consent{wire.Pin.Subject(): {Granted: true}},
	}}
	s.Permit = &datacluster.Permit{Pod: wire.RefPod(s.Pod(swap.Source)), Consent: wire.Consent{Granted: true}}
	return s
}

func pod(name string, uid types.UID) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}, Spec: corev1.PodSpec{NodeName: "node"}}
}

// held makes the member's pod a new one behind the gate.
func (s scene) held() scene {
	s.Pods[0] = pod(member, "next")
	s.Pods[0].Spec = corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.ReplacingGate}}}
	return s
}

// next returns the first action that is not a mere entry in the record.
func (s scene) next() datacluster.Action {
	for {
		action := datacluster.Decide(replace.Procedure{}, s.Situation)
		write, ok := action.(datacluster.Write)
		if !ok {
			return action
		}
		write.Entry.Number = len(s.Op.Events) + 2 // The first would start the record afresh.
		s.Op.Events = append(s.Op.Events, write.Entry)
		s.Op.State, s.Op.Blocker = write.Entry.Kind, write.Entry.Blocker
	}
}

func (s scene) requireWaits(t *testing.T, reason string) {
	t.Helper()
	require.IsType(t, datacluster.Idle{}, s.next())
	require.Equal(t, reason, s.Op.Blocker.Reason)
}

func (s scene) requireEnters(t *testing.T, stage v1alpha1.ReplacementStage, name string, goal v1alpha1.Goal) {
	t.Helper()
	action := s.next()
	require.IsType(t, datacluster.SetStatus{}, action)
	written := action.(datacluster.SetStatus)
	require.Equal(t, stage, written.Operation.Swap.Replacement.Stage)
	require.Len(t, written.Members, 1)
	require.Equal(t, name, written.Members[0].Name)
	require.Equal(t, goal, written.Members[0].Goal)
}

func filled(twin, source string) v1alpha1.MemberIntent {
	return v1alpha1.MemberIntent{Name: twin, Goal: v1alpha1.GoalFilled, Partner: &v1alpha1.Partner{Name: source}}
}

func out(name string, goal v1alpha1.Goal) v1alpha1.MemberIntent {
	return v1alpha1.MemberIntent{Name: name, Goal: goal, Evacuation: v1alpha1.EvacuatedBySwap}
}

func TestACommitNeedsAPermitAndAFreshOpenGate(t *testing.T) {
	ready := func() scene { return at(v1alpha1.StageMovingOut, filled(standIn, member), member) }
	ready().requireEnters(t, v1alpha1.StageMovingOut, member, v1alpha1.GoalHandedOver)

	s := ready()
	s.Permit.Granted = false
	s.requireWaits(t, "NoPermit")

	s = ready()
	s.Op.Events = []events.Progress{record.Step(events.Step{Name: events.StepCopied, Member: standIn}, "it was open once")}
	s.Gate.GateAnswer = wire.GateAnswer{Blockers: []events.Blocker{{Reason: driver.ReasonLagging}}}
	s.requireWaits(t, driver.ReasonLagging)
	require.False(t, s.Op.PastPointOfNoReturn())

	s = ready()
	s.Gate.GateAnswer = wire.GateAnswer{}
	s.requireWaits(t, "NoEvidence")

	s = ready()
	s.Gate.Received = s.Now.Add(-time.Minute)
	require.Equal(t, datacluster.AskGate{}, s.next())
}

// The last healthy replica must not go because its replacement cannot be scheduled.
// https://github.com/longhorn/longhorn/issues/4238
func TestADeadlineUndoesAReplacementThatHasNoRoom(t *testing.T) {
	s := at(v1alpha1.StageMovingOut, filled(standIn, member), member)
	s.Pods[1].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	s.Op.Request.Data.DeadlineSeconds, s.Now = 60, s.Now.Add(59*time.Second)
	s.requireWaits(t, "NoRoom")
	s.Now = s.Now.Add(time.Second)
	s.requireEnters(t, v1alpha1.StageMovingOut, standIn, v1alpha1.GoalAbandoned)
}

func TestAfterTheFirstCommitNothingTurnsItBack(t *testing.T) {
	s := at(v1alpha1.StageMovingBack, filled(member, standIn), standIn)
	s.Op.Request.Data.DeadlineSeconds, s.Op.FirstSeen = 1, time.Time{}
	s.Cluster.DeletionTimestamp = new(metav1.Now())
	s.requireEnters(t, v1alpha1.StageMovingBack, standIn, v1alpha1.GoalHandedOver)
}

// A member that is slow to join again must not be taken for done.
// https://github.com/pingcap/tidb-operator/issues/6051
func TestTheStandInStaysUntilTheNewMemberIsAvailable(t *testing.T) {
	s := at(v1alpha1.StageMovingBack, filled(member, standIn), standIn)
	s.Gate.GateAnswer = wire.GateAnswer{Blockers: []events.Blocker{{Reason: "TwinNotAvailable"}}}
	s.requireWaits(t, "TwinNotAvailable")
}

func TestOnlyThePodThatWasProvenEmptyIsDeleted(t *testing.T) {
	stopping := func() scene { return at(v1alpha1.StageStopping, out(member, v1alpha1.GoalForgotten), standIn) }
	require.IsType(t, datacluster.DeletePod{}, stopping().next())

	s := stopping()
	s.Proof.Empty = false
	s.requireWaits(t, "NoEvidence")

	s = stopping()
	s.Permit.Granted = false
	s.requireWaits(t, "NoPermit")

	s = stopping()
	s.Consents[wire.Pin.Subject()] = wire.Consent{Wait: &events.Blocker{Reason: "WebhookNotCalled"}}
	s.requireWaits(t, "WebhookNotCalled")

	s = stopping()
	s.Pods[0].UID = "one that the webhook missed"
	s.requireEnters(t, v1alpha1.StageMovingOut, member, v1alpha1.GoalEmpty)
}

func TestAMemberThatWasGivenSomethingAsItStoppedKeepsItsVolumes(t *testing.T) {
	s := at(v1alpha1.StageStopping, out(member, v1alpha1.GoalCleared), standIn).held()
	s.requireEnters(t, v1alpha1.StageRenewing, member, v1alpha1.GoalCleared)

	s.Result.Goals[0] = wire.Goal{Member: member}
	require.IsType(t, datacluster.Idle{}, s.next())
	s.Result.Goals[0].Stalled = &events.Blocker{Reason: driver.ReasonStillHolds}
	s.requireEnters(t, v1alpha1.StageMovingOut, member, v1alpha1.GoalEmpty)
}

func TestOnlyAMemberWithItsOldClaimsMayReturnToACordonedNode(t *testing.T) {
	s := at(v1alpha1.StageRenewing, out(member, v1alpha1.GoalCleared), standIn)
	require.NotEmpty(t, s.next().(datacluster.SetStatus).Operation.Swap.Replacement.Pod)
	s.Claims[0].UID = "new"
	require.Empty(t, s.next().(datacluster.SetStatus).Operation.Swap.Replacement.Pod)
}

func TestAnOldVolumeIsRetainedBeforeItsClaimGoes(t *testing.T) {
	renewing := func() scene { return at(v1alpha1.StageRenewing, out(member, v1alpha1.GoalCleared), standIn).held() }
	require.IsType(t, datacluster.RetainVolume{}, renewing().next())

	s := renewing()
	s.Cluster.Spec.Volumes.WhenScaled = v1alpha1.DeleteVolumes
	require.IsType(t, datacluster.DeleteClaim{}, s.next())
	s.Cluster.Status.Intent.Members[0].KeepVolumes = true
	require.IsType(t, datacluster.RetainVolume{}, s.next())

	s = renewing()
	s.Cluster.Spec.Volumes.WhenScaled, s.Claims[0].UID = v1alpha1.DeleteVolumes, "someone else's"
	s.Volumes["pv"].Spec.ClaimRef.UID = s.Claims[0].UID
	require.IsType(t, datacluster.RetainVolume{}, s.next())

	s = renewing()
	s.Pods[0] = pod(member, "one that runs")
	s.requireEnters(t, v1alpha1.StageMovingOut, member, v1alpha1.GoalEmpty)

	s = renewing()
	s.Claims = s.Claims[:0]
	require.Equal(t, "2Gi", s.next().(datacluster.CreateClaim).Claim.Spec.Resources.Requests.Storage().String())
}

func TestAStandInIsDroppedOnlyOnProof(t *testing.T) {
	s := at(v1alpha1.StageDropping, out(standIn, v1alpha1.GoalForgotten), member)
	require.Equal(t, datacluster.AskConsent{Question: wire.DropStandIn}, s.next())
	s.Proof.Empty = false
	s.requireWaits(t, "NoEvidence")
}

func TestTheCoordinatorsDoubtKeepsAStandInsVolumes(t *testing.T) {
	s := at(v1alpha1.StageDropping, out(standIn, v1alpha1.GoalForgotten), member)
	s.Pods = s.Pods[:1] // So the planner asks for no proof of its own.
	s.Consents[wire.DropStandIn.Subject()] = wire.Consent{Wait: &events.Blocker{Reason: wire.ReasonVolumesInDoubt, Message: "it is down"}}
	kept := s.next().(datacluster.SetStatus).Members[0]
	require.True(t, kept.KeepVolumes)
	require.Equal(t, v1alpha1.GoalForgotten, kept.Goal)
	require.Contains(t, s.Op.Latest(events.StepVolumesKept, standIn).Message, "because it is down")
}

// While the member is down no proof can be had, and to wait for one would keep every other operation from curing that.
func TestAStandInWithNoNodeAndNoVolumeIsDroppedWithoutTheDataSystem(t *testing.T) {
	undoing := func(stage v1alpha1.ReplacementStage) scene {
		s := at(v1alpha1.StageMovingOut, out(standIn, v1alpha1.GoalEmpty), member)
		s.Mark().Swap.Undoing, s.Mark().Swap.Replacement.Stage = "cancelled", stage
		s.Proof.Empty, s.Pods[1].Spec.NodeName = false, ""
		s.Claims = append(s.Claims, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data-" + standIn, UID: "unbound"}})
		return s
	}
	undoing(v1alpha1.StageMovingOut).requireEnters(t, v1alpha1.StageDropping, standIn, v1alpha1.GoalEmpty)
	s := undoing(v1alpha1.StageDropping)
	require.Equal(t, datacluster.AskConsent{Question: wire.DropStandIn}, s.next())
	s.Consents[wire.DropStandIn.Subject()] = wire.Consent{Granted: true}
	require.Equal(t, []v1alpha1.Volume{{Name: "data-" + standIn, UID: "unbound"}}, s.next().(datacluster.SetStatus).Members[0].Volumes)

	for name, give := range map[string]func(scene){
		"a node":   func(s scene) { s.Pods[1].Spec.NodeName = "node" },
		"a volume": func(s scene) { s.Claims[1].Spec.VolumeName = "another" },
	} {
		t.Run("unless it has "+name, func(t *testing.T) {
			s := undoing(v1alpha1.StageMovingOut)
			give(s)
			s.requireWaits(t, "NoEvidence")
			s = undoing(v1alpha1.StageDropping)
			give(s)
			s.requireEnters(t, v1alpha1.StageMovingOut, standIn, v1alpha1.GoalEmpty)
		})
	}
}

func TestAPodThatCannotBeHeldBackIsNotReplaced(t *testing.T) {
	s := at(v1alpha1.StageMovingOut, filled(standIn, member), member)
	s.Cluster.Name, s.StatefulSet.Spec.Template.Spec.NodeName = "db", "node"
	_, refusal := replace.Procedure{}.Propose(&s.View, *s.Op.Request)
	require.Equal(t, "NodeNamed", refusal.Reason)
}

// A source that has vanished has nothing left to demote or to drop.
func TestASwapGoesOnWithoutItsSourcesPod(t *testing.T) {
	handing := v1alpha1.MemberIntent{Name: member, Goal: v1alpha1.GoalHandedOver, Partner: &v1alpha1.Partner{Name: standIn}}
	s := at(v1alpha1.StageMovingOut, handing, standIn)
	s.Pods = s.Pods[1:]
	s.requireEnters(t, v1alpha1.StageMovingOut, member, v1alpha1.GoalEmpty)
}
