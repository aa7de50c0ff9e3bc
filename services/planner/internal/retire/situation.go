// Package retire is the plan that empties nodes, so that they can be removed: it has their data members
// replaced, lets their sessions finish, and evicts the rest. It also turns another tool's eviction of a member into a replacement.
//
// Deciding is pure, as in package datacluster. What is left to do is always read from the pods, so the
// record only tells the story, and a mark on each node is enough to carry on if that is lost.
package retire

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// poll is how soon pods are read again. The planner mirrors only those that can be members.
	poll    = 500 * time.Millisecond
	recheck = 2 * time.Second
	// patience is how long a pass goes on asking. One more question, at its slowest, still fits in it.
	patience = 15 * time.Second
	// leastPatience is left for asking however long the reading took, or a large retirement would only ever read.
	leastPatience = 5 * time.Second
)

// situation is all that a decision may know.
type situation struct {
	op *record.Record
	// started is when this pass did, and observed when it had read the situation.
	started, observed, now time.Time
	podLists, nodeLists    series

	// nodes are those yet to be retired, in order. Any that has left the cluster is in missing instead.
	nodes   []*node
	missing []string
	// elsewhere has the zones of the other nodes that take pods. It is read only for the plan.
	elsewhere []string
	// staying has such nodes by a selector, as far as volumes have asked for them.
	staying  map[string][]*corev1.Node
	clusters []*v1alpha1.DataCluster
	children []child
	// running has the unfinished operations whose marks are on the nodes.
	running map[string]bool

	// changed means that this pass has edited a node since it read the pods.
	changed bool
	// tried has the outcome of what this pass has asked for or done about a pod. Nil means that nothing stood in the way.
	tried map[bus.Key]*events.Blocker
}

type node struct {
	*corev1.Node
	pods []*pod
	// volumes is nil until it has been asked for.
	volumes *volumes
}

// volumes is what is bound to a node and used by none of its pods.
type volumes struct {
	// stranded has a blocker for each pod that waits for the node.
	stranded []events.Blocker
	unused   []string
}

// child is a replacement that the operation has started, or found under way.
type child struct {
	*record.Record
	node string
}

func (c child) member() string { return bus.Key{Namespace: c.Namespace, Name: c.Target}.String() }

func (c child) step(name events.StepName) events.Step {
	return events.Step{Name: name, Member: c.member(), Child: c.ID, Namespace: c.Namespace, Node: c.node}
}

// noted reports whether the record has the step for this very child. A member can have several in turn.
func (s *situation) noted(name events.StepName, c child) bool {
	return slices.ContainsFunc(s.op.Events, func(p events.Progress) bool {
		return p.Step != nil && p.Step.Name == name && p.Step.Child == c.ID && p.Step.Namespace == c.Namespace
	})
}

func (s *situation) owns(c child) bool { return c.Parent == s.op.ID }

func (n *node) zone() string { return n.Labels[corev1.LabelTopologyZone] }

func (n *node) step(name events.StepName) events.Step {
	return events.Step{Name: name, Member: n.Name, Node: n.Name}
}

// with returns the node's pods that have one of the fates.
func (n *node) with(fates ...events.Fate) []*pod {
	return slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return !slices.Contains(fates, p.fate) })
}

// leaving returns the pods that have yet to go.
func (n *node) leaving() []*pod {
	return slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool { return p.fate == events.FateStay })
}

// with returns the pods of all nodes that have one of the fates, and are not stopping already.
func (s *situation) with(fates ...events.Fate) (pods []*pod) {
	for _, n := range s.nodes {
		pods = append(pods, n.with(fates...)...)
	}
	return slices.DeleteFunc(pods, (*pod).stopping)
}

// mayTry reports whether this pass has yet to ask or do anything about a pod, and still has the time.
func (s *situation) mayTry(key bus.Key) bool {
	_, tried := s.tried[key]
	return !tried && !s.late()
}

func (s *situation) late() bool {
	return s.now.Sub(s.started) > patience && s.now.Sub(s.observed) > leastPatience
}

// stays reports whether a node takes pods, and is not one of those to be retired.
func (s *situation) stays(other *corev1.Node) bool {
	return kube.IsOpen(other) && !slices.ContainsFunc(s.nodes, func(n *node) bool { return n.Name == other.Name })
}

// note records a step, and returns nil if the record has it.
func (s *situation) note(step events.Step, format string, args ...any) action {
	if s.op.Did(step.Name, step.Member) {
		return nil
	}
	return write{record.Step(step, format, args...)}
}

// wait says what the operation waits for, unless it has just said so. It looks again less often as the wait goes on.
func (s *situation) wait(blocker events.Blocker) action {
	if s.op.HasSaid(blocker, s.now) {
		return idle{max(poll, min(s.now.Sub(s.op.Seen)/10, recheck))}
	}
	return write{record.Blocked(events.Waiting, blocker)}
}
