package retire

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// action is one thing to do. Applying it also brings the situation up to date with it.
type action interface {
	apply(ctx context.Context, sh *Shell, s *situation) error
}

// idle ends the pass. The next comes with the next event, or after the given time.
type idle struct{ again time.Duration }

func (idle) apply(context.Context, *Shell, *situation) error { return nil }

// write adds an event to the operation's record, and shows it on a node for those who have no access to the bus.
type write struct{ entry events.Progress }

func (a write) apply(ctx context.Context, sh *Shell, s *situation) error {
	if err := sh.records.Append(ctx, s.op, a.entry); err != nil || s.op.DryRun() {
		return err
	}
	i := slices.IndexFunc(s.nodes, func(n *node) bool { return a.entry.Step == nil || a.entry.Step.Node == n.Name })
	if i >= 0 {
		s.op.KubernetesEvent().Post(ctx, sh.env.Kube, wire.Planner, s.nodes[i].Node)
	}
	return nil
}

// change edits a node, unless it has changed since it was read.
type change struct {
	node *node
	edit func(*corev1.Node)
}

func (a change) apply(ctx context.Context, sh *Shell, s *situation) error {
	s.changed = true
	return kube.Change(ctx, sh.env.Kube, a.node.Node, a.edit)
}

type retireNode struct {
	node     *node
	evidence []string
}

func (a retireNode) apply(ctx context.Context, sh *Shell, s *situation) error {
	if err := kube.Change(ctx, sh.env.Kube, a.node.Node, markRetired); err != nil {
		return err
	}
	step := a.node.step(events.StepRetired)
	step.Evidence = a.evidence
	err := write{record.Step(step, "%s is empty, and marked as retired", a.node.Name)}.apply(ctx, sh, s)
	s.nodes = slices.DeleteFunc(s.nodes, func(n *node) bool { return n == a.node })
	return err
}

// replace has a member replaced or, as a dry run, finds what stands against that.
type replace struct {
	pod    *pod
	dryRun bool
}

func (a replace) apply(ctx context.Context, sh *Shell, s *situation) error {
	p := a.pod
	found, err := sh.displace(ctx, displacement{pod: wire.RefPod(p.Pod), parent: s.op.ID, dryRun: a.dryRun})
	s.tried[p.key()] = nil
	switch {
	case err != nil:
		return err
	case found.Refusal != nil:
		p.refuse(*found.Refusal)
	case found.op != nil && !a.dryRun:
		s.adopt(found.op, p.Spec.NodeName)
	case found.Wait != nil:
		s.tried[p.key()] = new(about(p.String(), *found.Wait))
	}
	return nil
}

func (s *situation) adopt(op *record.Record, node string) {
	if !slices.ContainsFunc(s.children, func(c child) bool { return c.Key() == op.Key() }) {
		s.children = append(s.children, child{op, node})
	}
}

type cancelChild struct{ child child }

func (a cancelChild) apply(ctx context.Context, sh *Shell, s *situation) error {
	return sh.records.Append(ctx, a.child.Record, record.Step(events.Step{Name: events.StepCancelRequested}, "%s is cancelled, and this with it", s.op.ID))
}

// endSession deletes a game server. The record comes first, as that is where it races with a cancellation.
type endSession struct{ pod *pod }

func (a endSession) apply(ctx context.Context, sh *Shell, s *situation) error {
	p := a.pod
	if note := s.note(p.step(events.StepSessionEnded), "ending the session on %s: the deadline has passed, and the request says to force", p); note != nil {
		return note.apply(ctx, sh, s)
	}
	if err := sh.env.Kube.Delete(ctx, p.Pod, client.Preconditions{UID: &p.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting pod %s: %w", p, err)
	}
	p.DeletionTimestamp = new(metav1.NewTime(s.now))
	return nil
}
