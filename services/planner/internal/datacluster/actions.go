package datacluster

import (
	"context"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Action is one thing to do. Applying it also brings the situation up to date with it.
type Action interface {
	apply(ctx context.Context, sh *Shell, s *Situation) error
}

// Idle ends the pass. The next comes with the next event, or after the given time.
type Idle struct{ Again time.Duration }

func (Idle) apply(context.Context, *Shell, *Situation) error { return nil }

// Write adds an event to the operation's record, and shows it as a Kubernetes Event.
type Write struct{ Entry events.Progress }

func (a Write) apply(ctx context.Context, sh *Shell, s *Situation) error {
	if err := sh.records.Append(ctx, s.Op, a.Entry); err != nil {
		return err
	}
	if s.Cluster != nil && !s.Op.DryRun() && worthAnEvent(s.Op.Events) {
		s.unposted = append(s.unposted, unposted{s.Op.KubernetesEvent(), s.Cluster})
	}
	return nil
}

// unposted is an Event that waits for the end of the pass. Posting it would hold up the next step
// twice: after any write to etcd, a consistent list can wait 100 ms for the API server's cache.
type unposted struct {
	kube.Event
	cluster *v1alpha1.DataCluster
}

func (sh *Shell) postEvents(ctx context.Context, s *Situation) {
	for _, event := range s.unposted {
		event.Post(ctx, sh.env.Kube, wire.Planner, event.cluster)
	}
}

// worthAnEvent judges a record's last entry. Of a move's progress, only every quarter is.
func worthAnEvent(record []events.Progress) bool {
	p := record[len(record)-1]
	if p.Step == nil {
		return true
	}
	earlier := events.Operation{Events: record[:len(record)-1]}
	before := earlier.Latest(p.Step.Name, p.Step.Member)
	return p.Step.Name != events.StepMoving && p.Step.Name != events.StepCopying || before == nil || before.Step.Moved.Percent()/25 != p.Step.Moved.Percent()/25
}

// Start begins the record of an operation that no request on the bus stands for.
type Start struct {
	Request events.Request
	Note    string
}

func (a Start) apply(ctx context.Context, sh *Shell, s *Situation) error {
	if err := sh.records.Accept(ctx, a.Request, "", a.Note); err != nil {
		return err
	}
	return sh.readRecords(ctx, s)
}

// SendCommand tells the syncer the cluster's intent or, if the cluster is gone, withdraws the command.
type SendCommand struct{}

func (SendCommand) apply(ctx context.Context, sh *Shell, s *Situation) error {
	if s.Cluster == nil {
		key := s.Command.Cluster.Key()
		s.Command = nil
		return wire.Commands.Put(ctx, sh.env.Bus, key, nil)
	}
	if s.Op == nil && s.Marked != nil {
		ctx = s.Marked.InTrace(ctx) // Upkeep can be quicker than the operation.
	}
	s.Command = &wire.Command{Cluster: wire.Ref(s.Cluster), Intent: s.Intent()}
	return wire.Commands.Put(ctx, sh.env.Bus, s.Command.Cluster.Key(), s.Command)
}
