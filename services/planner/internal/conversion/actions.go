package conversion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// action is one thing to do. Applying it also brings the situation up to date with it.
type action interface {
	apply(ctx context.Context, sh *Shell, s *situation) error
}

// idle ends the pass. The next comes with the next event, or after the given time.
type idle struct{ again time.Duration }

func (idle) apply(context.Context, *Shell, *situation) error { return nil }

// write adds an event to the operation's record.
type write struct{ entry events.Progress }

func (a write) apply(ctx context.Context, sh *Shell, s *situation) error {
	return sh.records.Append(ctx, s.op, a.entry)
}

// assign edits the YurtCluster's node sets.
type assign struct{ role events.NodeRole }

func (a assign) apply(ctx context.Context, sh *Shell, s *situation) error {
	spec := s.cluster.Spec.DeepCopy()
	if err := yurt.Assign(spec, s.node, a.role); err != nil {
		return sh.records.Append(ctx, s.op, record.Blocked(events.Failed, events.Blocker{Reason: "Excluded", Message: err.Error(), Remedy: yurt.MendSpec}))
	}
	if err := kube.Change(ctx, sh.env.Kube, s.cluster, func(c *v1alpha1.YurtCluster) { c.Spec = *spec }); err != nil {
		return err
	}
	s.setCluster(s.cluster)
	return nil
}

// askRecheck has the converter forget the node's trouble.
type askRecheck struct{}

func (askRecheck) apply(ctx context.Context, sh *Shell, s *situation) error {
	if _, s.silence = wire.Recheck.Ask(ctx, sh.env.Bus, wire.RecheckQuestion{Node: s.op.Target}); s.silence != nil {
		return ctx.Err()
	}
	s.rechecked = true
	return sh.readNode(ctx, s)
}

// command gives the node its turn or, with no command, withdraws that.
type command struct{ command *wire.NodeCommand }

func (a command) apply(ctx context.Context, sh *Shell, s *situation) error {
	s.command = a.command
	return wire.NodeCommands.Put(ctx, sh.env.Bus, bus.Key{Name: s.op.Target}, a.command)
}

// start begins a batch. Each child is on the parent's record before it has one of its own, so only one planner can start it.
type start struct{ requests []events.Request }

func (a start) apply(ctx context.Context, sh *Shell, s *situation) error {
	for _, request := range a.requests {
		request.ID = fmt.Sprintf("%s-%d", s.op.ID, len(s.op.Children)+1)
		started := record.Step(events.Step{Name: events.StepChildStarted, Member: request.Target, Child: request.ID}, "%s, as %s", request, request.ID)
		if err := sh.records.Append(ctx, s.op, started); err != nil {
			return err
		}
		if err := sh.records.Accept(ctx, request, s.op.ID, ""); err != nil && !errors.Is(err, bus.ErrConflict) {
			return err
		}
		s.running[request.Target] = true
	}
	return nil
}
