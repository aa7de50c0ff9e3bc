package retire

import (
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// milestones are the steps of a replacement that its parent repeats.
var milestones = []events.StepName{events.StepStandInMade, events.StepCommitted, events.StepRecreated}

// follow sums up the children on the parent's record.
func (s *situation) follow() action {
	for _, c := range s.children {
		switch {
		case !s.noted(events.StepChildStarted, c):
			return write{record.Step(c.step(events.StepChildStarted), "replacing %s: %s", c.member(), watch(c.Record))}
		case c.Ended() && !s.noted(events.StepChildEnded, c):
			return write{record.Step(c.step(events.StepChildEnded), "%s: %s", c.member(), c.Message)}
		case c.Unfinished():
			if news := latestMilestone(c); news != "" && !slices.ContainsFunc(s.op.Events, func(p events.Progress) bool { return p.Message == news }) {
				return write{record.Step(c.step(events.StepChanging), "%s", news)}
			}
		}
	}
	return nil
}

func latestMilestone(c child) string {
	for _, p := range slices.Backward(c.Events) {
		if p.Step != nil && slices.Contains(milestones, p.Step.Name) {
			return c.member() + ": " + p.Message
		}
	}
	return ""
}

func watch(op *record.Record) string {
	return fmt.Sprintf("handover watch %s -n %s", op.ID, op.Namespace)
}

// moveMembers has one member of each DataCluster on its way. The others' turn comes in the order of their nodes.
func (s *situation) moveMembers() action {
	occupied := map[*v1alpha1.DataCluster]bool{}
	for _, m := range s.catchingUp() {
		if s.mayTry(m.member) {
			return askCaughtUp{m}
		}
		occupied[m.cluster] = true
	}
	for _, p := range s.with(events.FateReplace, events.FateMove) {
		switch {
		case occupied[p.cluster], s.replaces(p.cluster), !s.mayTry(p.key()):
		case p.fate == events.FateReplace && p.inSwap():
		case p.fate == events.FateReplace:
			return replace{pod: p}
		default:
			return evict{pod: p}
		}
		occupied[p.cluster] = true
	}
	return nil
}

// replaces reports whether a child is at work on the cluster.
func (s *situation) replaces(cluster *v1alpha1.DataCluster) bool {
	return slices.ContainsFunc(s.children, func(c child) bool {
		_, ordinal := kube.Ordinal(cluster.Spec.StatefulSet, c.Target)
		return c.Unfinished() && c.Namespace == cluster.Namespace && ordinal
	})
}

// move is a member that has left a node with its volumes.
type move struct {
	member  bus.Key
	node    string
	cluster *v1alpha1.DataCluster
}

// catchingUp goes by the plan, so that no crash between an eviction and its step can hide a member.
func (s *situation) catchingUp() (moves []move) {
	for _, planned := range s.op.Plan.Pods {
		m := move{member: bus.Key{Namespace: planned.Namespace, Name: planned.Name}, node: planned.Node}
		// The DataCluster may have opted for the quicker way since.
		moved := planned.Fate == events.FateMove || planned.Fate == events.FateReplace && s.op.Did(events.StepEvicted, m.member.String())
		if !moved || s.op.Did(events.StepCaughtUp, m.member.String()) || s.holds(m.member) {
			continue
		}
		for _, cluster := range s.clusters {
			if _, ordinal := kube.Ordinal(cluster.Spec.StatefulSet, planned.Name); ordinal && cluster.Namespace == planned.Namespace {
				m.cluster = cluster
			}
		}
		if m.cluster != nil {
			moves = append(moves, m)
		}
	}
	return moves
}

func (s *situation) holds(key bus.Key) bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool { return slices.ContainsFunc(n.pods, func(p *pod) bool { return p.key() == key }) })
}

// movesFrom reports whether a member that has left the node is still on its way. Until it has arrived, its old volume may be needed.
func (s *situation) movesFrom(n *node) bool {
	return slices.ContainsFunc(s.children, func(c child) bool { return c.node == n.Name && c.Unfinished() }) ||
		slices.ContainsFunc(s.catchingUp(), func(m move) bool { return m.node == n.Name }) ||
		slices.ContainsFunc(s.clusters, func(c *v1alpha1.DataCluster) bool { return replacedFrom(c) == n.Name })
}

// replacedFrom names the node that a member of the cluster is leaving by a replacement, or returns "".
func replacedFrom(cluster *v1alpha1.DataCluster) string {
	if swap := kube.ReplacementOf(cluster); swap != nil {
		return swap.Replacement.Node
	}
	return ""
}

func (s *situation) membersAwaited() (blockers []events.Blocker) {
	for _, c := range s.children {
		if c.State == events.Waiting {
			blockers = append(blockers, about(c.member(), *c.Blocker))
		}
	}
	for _, m := range s.catchingUp() {
		if blocker := s.tried[m.member]; blocker != nil {
			blockers = append(blockers, *blocker)
		}
	}
	for _, p := range s.with(events.FateReplace) {
		if id := p.cluster.Status.Operation; p.inSwap() && !s.replaces(p.cluster) {
			blockers = append(blockers, events.Blocker{
				Reason: "Queued", Rule: events.OneAtATime, Message: fmt.Sprintf("%s is a part of operation %s", p, id.ID), Remedy: "wait for it, or cancel it",
			})
		}
	}
	return blockers
}

// about says which pod a blocker holds up.
func about(pod string, blocker events.Blocker) events.Blocker {
	blocker.Message = pod + ": " + blocker.Message
	return blocker
}
