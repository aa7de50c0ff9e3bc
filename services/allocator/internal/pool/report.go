package pool

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// stallAfterCrashes lets a server or two fail to start without alarming anyone.
	stallAfterCrashes = 3
	maxCause          = 600
)

// ReasonLedgerLost is why a Fleet that is Ready still needs a person.
const ReasonLedgerLost = "LedgerLost"

// Report says how a fleet stands.
type Report struct {
	Name string
	// Fleet is nil if it is gone or not read yet. Status then has only the counts of servers.
	Fleet  *v1alpha1.Fleet
	Status v1alpha1.FleetStatus
	// Unhealthy names the servers that failed since the last report.
	Unhealthy []string
	// HeldNodes counts the nodes that its Allocated and Reserved servers keep from being removed.
	HeldNodes int
}

// tally is what a fleet's conditions rest on, beside its status.
type tally struct {
	unaccounted, outdated   int32
	unschedulable, obstacle string
}

func (f *fleet) report() Report {
	r := Report{Name: f.name, Unhealthy: f.unhealthy}
	f.unhealthy = nil
	known := f.blueprint != nil && !f.gone

	var t tally
	status, nodes := &r.Status, map[*node]bool{}
	for _, s := range f.servers {
		if s.State.Ended() || f.repacking.moves[s] != nil {
			continue
		}
		status.Replicas++
		if s.node != nil {
			nodes[s.node] = nodes[s.node] || s.State.Held()
		}
		switch {
		case s.State == events.ServerAllocated:
			status.AllocatedReplicas++
		case s.State == events.ServerReserved:
			status.ReservedReplicas++
		case s.offered:
			status.ReadyReplicas++
		case s.pod != nil && pods.Unschedulable(s.pod) != nil:
			t.unschedulable = max(t.unschedulable, pods.Unschedulable(s.pod).Message)
		case s.pod != nil:
			t.obstacle = max(t.obstacle, pods.Obstacle(s.pod))
		}
		if s.Presumed || s.Unvouched {
			status.PresumedReplicas++
		}
		if s.unaccounted() {
			t.unaccounted++
		}
		if known && s.Revision == f.blueprint.Revision {
			status.UpdatedReplicas++
		} else if !s.State.Held() {
			t.outdated++
		}
	}
	status.Nodes = int32(len(nodes))
	for _, held := range nodes {
		if held {
			r.HeldNodes++
		}
	}
	if !known {
		return r
	}
	r.Fleet = f.blueprint.Fleet
	status.ObservedGeneration, status.Revision, status.Selector = r.Fleet.Generation, f.blueprint.Revision, v1alpha1.FleetLabel+"="+f.name
	status.DesiredReplicas = int32(desiredSize(r.Fleet.Spec, int(status.AllocatedReplicas-t.unaccounted)))
	status.Conditions = f.conditions(status, t)
	return r
}

// conditions returns Ready and, while that is false, either Reconciling or Stalled.
func (f *fleet) conditions(status *v1alpha1.FleetStatus, t tally) []metav1.Condition {
	held := status.AllocatedReplicas + status.ReservedReplicas - t.unaccounted
	wanted := max(0, status.DesiredReplicas-held)
	short := status.ReadyReplicas < wanted
	progress := fmt.Sprintf("%d of %d idle servers are Ready", status.ReadyReplicas, wanted)

	notReady := func(kind, reason, message string) []metav1.Condition {
		return []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message},
			{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: message},
		}
	}
	switch unfinished := short || t.outdated > 0; {
	case f.blueprint.Flaw != nil:
		return notReady(v1alpha1.ConditionStalled, "InvalidSpec", kube.Shorten(f.blueprint.Flaw.Error(), maxCause)+"; no server is made until the Fleet is put right")
	case unfinished && f.refusal != nil:
		return notReady(v1alpha1.ConditionStalled, "PodRefused", "cannot create a pod: "+kube.Shorten(f.refusal.Error(), maxCause))
	case unfinished && f.crashes >= stallAfterCrashes:
		return notReady(v1alpha1.ConditionStalled, "ServersFail",
			"new servers end as they start, or land on closed nodes: read the logs of one while it starts, "+
				"and check that the game calls Ready and Health in time, and that the template does not tolerate a cordon")
	case unfinished && t.obstacle != "":
		return notReady(v1alpha1.ConditionReconciling, "WaitingForContainers", progress+", and "+t.obstacle+": describe that pod for the cause")
	case unfinished && t.unschedulable != "":
		return notReady(v1alpha1.ConditionReconciling, "WaitingForNodes", progress+", and a pod fits no node: "+kube.Shorten(t.unschedulable, maxCause))
	case t.outdated > 0:
		return notReady(v1alpha1.ConditionReconciling, "Updating", fmt.Sprintf("%d idle servers of an earlier revision are yet to be replaced", t.outdated))
	case short:
		return notReady(v1alpha1.ConditionReconciling, "Scaling", progress)
	}
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "AtSize",
		Message: fmt.Sprintf("%d Ready, %d Reserved, %d Allocated", status.ReadyReplicas, status.ReservedReplicas, status.AllocatedReplicas),
	}
	switch auto := f.blueprint.Spec.Autoscale; {
	case t.unaccounted > 0:
		ready.Reason = ReasonLedgerLost
		ready.Message += fmt.Sprintf("; %d are older than the ledger and may be idle: find them with 'handover get servers', and delete the pods that have no players", t.unaccounted)
	case auto != nil && status.DesiredReplicas == auto.Max:
		ready.Reason = "AtMaximum"
		ready.Message += "; the fleet cannot grow until spec.autoscale.max is raised"
	}
	return []metav1.Condition{ready}
}
