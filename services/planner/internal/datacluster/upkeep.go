package datacluster

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// resync repairs whatever a lost event left undone. On a settled cluster it reads only the mirrors.
const resync = 15 * time.Second

// Procedures are all the kinds of operation on a DataCluster.
type Procedures []Procedure

func (all Procedures) of(verb events.Verb) Procedure {
	if i := slices.IndexFunc(all, func(p Procedure) bool { return p.Verb() == verb }); i >= 0 {
		return all[i]
	}
	return nil
}

// upkeep decides what a cluster needs apart from the steps of its operations.
func (all Procedures) upkeep(s *Situation) Action {
	if s.Cluster == nil {
		if s.Command != nil {
			return SendCommand{}
		}
		return Idle{}
	}
	mark, members := s.Cluster.Status.Operation, s.Intent().Members
	switch {
	case mark.Active() && !s.Marked.Exists():
		return Start{Request: requestOf(s.Cluster.Namespace, mark), Note: "resumed from the DataCluster after its record was lost"}
	case mark.Active() && s.Marked.Ended():
		// A planner that was paused has marked an operation that another had ended meanwhile.
		ended := *mark
		ended.Phase, ended.Outcome = v1alpha1.PhaseEnded, &v1alpha1.Outcome{State: string(s.Marked.State), Message: s.Marked.Message}
		return SetStatus{Operation: &ended, Members: s.settled(abandoned(members, mark.ID))}
	case (len(members) > 0 || s.Command != nil) && !s.Command.For(s.Cluster):
		return SendCommand{}
	case !mark.Active():
		members = s.settled(members)
		if equality.Semantic.DeepEqual(members, s.Intent().Members) {
			members = slices.DeleteFunc(members, s.done)
		}
	}
	if !equality.Semantic.DeepEqual(all.status(s, mark, members), s.Cluster.Status) {
		return SetStatus{Operation: mark, Members: members}
	}
	if held := len(members) > 0 || mark.Active() || len(s.Others) > 0; !held && slices.Contains(s.Cluster.Finalizers, v1alpha1.MarksFinalizer) {
		return DropFinalizer{}
	}
	if !mark.Active() && len(s.Others) == 0 {
		if a := all.grant(s); a != nil {
			return a
		}
	}
	return Idle{resync}
}

func requestOf(namespace string, mark *v1alpha1.OperationStatus) events.Request {
	request := events.Request{ID: mark.ID, Namespace: namespace, Verb: events.Verb(mark.Verb), Target: mark.Target, Source: mark.Source}
	if mark.To != mark.From {
		request.Data.Replicas = new(mark.To)
	}
	if swap := mark.Swap; swap != nil {
		request.Data.Hold, request.Data.DeadlineSeconds = swap.Hold, swap.DeadlineSeconds
		if r := swap.Replacement; r != nil {
			request.Data.StorageClass, request.Data.Size = r.StorageClass, r.Size
		} else {
			request.Data.In = swap.Twin
		}
	}
	return request
}
