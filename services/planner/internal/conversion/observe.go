package conversion

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// readCluster finds none where the chart has the converter off, and so gives the planner no right to look.
func (sh *Shell) readCluster(ctx context.Context, s *situation) error {
	cluster, err := yurt.Find(ctx, sh.env.Kube)
	if apierrors.IsForbidden(err) && s.op != nil && s.op.Plan == nil {
		return nil
	}
	s.setCluster(cluster)
	return err
}

func (sh *Shell) readNode(ctx context.Context, s *situation) (err error) {
	s.node, err = kube.Find[corev1.Node](ctx, sh.env.Kube, bus.Key{Name: s.op.Target})
	return err
}

func (sh *Shell) findAhead(ctx context.Context, s *situation) error {
	for _, row := range sh.unfinished() {
		if row.Value.Target != s.op.Target || row.Key.Name == s.op.ID {
			continue
		}
		other, err := sh.load(ctx, row.Key.Name)
		if err != nil {
			return err
		}
		if holdsUp(other, s.op) {
			s.ahead = other.ID
		}
	}
	return nil
}

// holdsUp reports whether an operation must wait for another with the same target (rule OneAtATime).
func holdsUp(other, op *record.Record) bool {
	if !other.Unfinished() || other.Order > op.Order || other.DryRun() || other.Verb == events.VerbCancel {
		return false
	}
	if other.Verb != events.VerbConvert && other.Verb != events.VerbRevert {
		return true
	}
	// A user's request changes only the spec, and a child only the node.
	if other.Parent == "" {
		return op.Parent == "" && !other.Did(events.StepAssigned, other.Target)
	}
	return op.Parent != ""
}

func (sh *Shell) observeNode(ctx context.Context, s *situation) error {
	s.command, s.rollout = sh.commands.Get(bus.Key{Name: s.op.Target}), yurt.Underway(sh.unfinished())
	if s.op.Parent != "" {
		_, s.silence = wire.Status(wire.Converter).Ask(ctx, sh.env.Bus, struct{}{})
	}
	if s.cluster == nil && s.op.Parent == "" {
		return nil
	}
	return sh.readNode(ctx, s)
}

// observeAll goes by the mirrors while a batch runs. Before anything follows from its end, its nodes are read live.
func (sh *Shell) observeAll(ctx context.Context, s *situation) error {
	s.running = map[string]bool{}
	for _, row := range sh.unfinished() {
		if row.Value.Parent == s.op.ID {
			s.running[row.Value.Target] = true
		}
	}
	if s.config == nil {
		return nil
	}
	s.standings = s.config.Survey(sh.nodes.All())
	_, latest := history(s.op)
	for _, started := range latest {
		if i, found := s.index(started.Member); found && len(s.running) == 0 {
			if err := sh.lookAgain(ctx, s, started, &s.standings[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sh *Shell) lookAgain(ctx context.Context, s *situation, started *events.Step, node *yurt.Standing) error {
	child, err := sh.load(ctx, started.Child)
	if err != nil {
		return err
	}
	if !child.Exists() { // A planner died between the two writes.
		request := childRequest(*node)
		request.ID = started.Child
		if err := sh.records.Accept(ctx, request, s.op.ID, ""); err != nil && !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
	if !child.Ended() {
		s.running[started.Member] = true
		return nil
	}
	live, err := kube.Find[corev1.Node](ctx, sh.env.Kube, bus.Key{Name: started.Member})
	if live != nil {
		*node = s.config.Assess(live)
	}
	return err
}
