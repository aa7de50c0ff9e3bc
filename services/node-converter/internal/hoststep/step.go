// Package hoststep converts and reverts the node that it runs on.
//
// An order becomes a setup: all the files that Handover keeps on the node. The
// journal records it, and then the node is brought to that setup by looking at
// what differs, never by remembering what was done. So resuming, upgrading,
// rolling back and reverting are one procedure, and each can be cut short anywhere.
package hoststep

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// A change that keeps taking its node down with it is not tried for ever.
const maxTries = 4

// A step is one process's work on a node.
type step struct {
	machine hostmachine.Machine
	log     zerolog.Logger
	// ownProgram and hubProgram are files of this process, not of the node. The guard has neither.
	ownProgram, hubProgram string
	isGuard                bool

	journal journal
}

// carryOut does what an order says. An error means that it was cut short, and that the same order resumes it.
func (s *step) carryOut(ctx context.Context, order hostwork.Order) (hostwork.Report, error) {
	refuse := func(cause error) (hostwork.Report, error) {
		return s.report(order, hostwork.Refused, failureOf(cause)), ctx.Err()
	}
	if err := order.Validate(); err != nil {
		return refuse(fail(hostwork.InvalidOrder, "%v", err))
	}
	if order.Action != hostwork.Inspect {
		release, err := s.machine.Lock(ctx, kubeletFolder)
		if errors.Is(err, fs.ErrNotExist) && order.Action == hostwork.Convert {
			return refuse(fail(hostwork.UnsupportedLayout, "the node has no %s; %s", kubeletFolder, supported))
		}
		if err == nil {
			defer release()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return hostwork.Report{}, err
		}
	}
	var err error
	if s.journal, err = readJournal(s.machine); err != nil {
		return refuse(err)
	}

	j := &s.journal
	switch {
	case order.Action == hostwork.Inspect:
		return s.withDrift(ctx, s.report(order, hostwork.Done, nil)), ctx.Err()
	case j.Change != nil && j.Change.Order.Action == order.Action && j.Change.Order.Revision == order.Revision:
		s.log.Info().Msg("resuming")
		return s.settle(ctx)
	case j.Change == nil && j.Last != nil && j.Last.Action == order.Action && j.Last.Revision == order.Revision:
		s.log.Info().Msg("this order has ended before")
		return s.withDrift(ctx, *j.Last), s.tidy(ctx)
	case j.Change == nil && j.Current.Hub == nil && order.Action != hostwork.Convert:
		s.log.Info().Msg("the node is not converted")
		if order.Action == hostwork.Revert {
			j.Last = nil
		}
		return s.report(order, hostwork.Done, nil), s.tidy(ctx)
	}

	target, err := s.preflight(ctx, order)
	if err != nil {
		return refuse(err)
	}
	claimed, err := j.Claims.extend(s.machine, target)
	if err != nil {
		return refuse(err)
	}
	// This supersedes any unfinished change. What that one wrote stays claimed.
	j.Claims, j.Change = claimed, &change{Order: order, Target: target}
	return s.settle(ctx)
}

// settle ends the journal's change, by the rule ComeBackOrRollBack: either the
// node is proven to work in its new setup, or it returns to the one before.
func (s *step) settle(ctx context.Context) (hostwork.Report, error) {
	j, c := &s.journal, s.journal.Change
	if c.Failure == nil {
		c.Tries++
		if err := s.save(); err != nil {
			return hostwork.Report{}, err
		}
		err := s.advance(ctx, c)
		if ctx.Err() != nil {
			return hostwork.Report{}, ctx.Err() // the guard takes over
		}
		if err == nil {
			j.Current = c.Target
			return s.finish(ctx, hostwork.Done)
		}
		c.Failure = failureOf(err)
		s.log.Warn().Err(err).Msg("rolling back")
		if err := s.save(); err != nil {
			s.log.Warn().Err(err).Msg("cannot record the failure") // a full disk must not stop the rollback
		}
	}
	if err := s.restore(ctx, c.Order, j.Current); err != nil {
		cause := &failure{c.Failure.Reason, fmt.Sprintf("%s. The rollback has not succeeded yet: %v", c.Failure.Message, err)}
		return s.report(c.Order, hostwork.Stuck, cause), ctx.Err()
	}
	return s.finish(ctx, hostwork.RolledBack)
}

func (s *step) finish(ctx context.Context, outcome hostwork.Outcome) (hostwork.Report, error) {
	j, c := &s.journal, s.journal.Change
	j.Change = nil
	if j.Current.Redirect == nil && !j.RedirectedAt.IsZero() && j.BypassedAt.IsZero() {
		j.BypassedAt = nodeTime().Add(time.Second)
	}
	report := s.report(c.Order, outcome, c.Failure)
	j.Last = &report
	if err := s.save(); err != nil {
		return report, err
	}
	s.log.Info().Str("outcome", string(outcome)).Msg("ended")
	return report, s.tidy(ctx)
}

// nodeTime is as coarse as a container's start time.
func nodeTime() time.Time { return time.Now().UTC().Truncate(time.Second) }

// tidy removes what only a change or its rollback needed. After a revert that includes the journal.
func (s *step) tidy(ctx context.Context) error {
	j := &s.journal
	left, err := j.Claims.release(s.machine, j.Current)
	if err != nil {
		return err
	}
	if err := s.disarm(ctx); err != nil {
		return err
	}
	if left, err = left.releaseParents(s.machine); err != nil {
		return err
	}
	if j.Current.Hub == nil && (j.Last == nil || j.Last.Action == hostwork.Revert) {
		return s.machine.Remove(journalPath)
	}
	if slices.Equal(left.Files, j.Claims.Files) && slices.Equal(left.Folders, j.Claims.Folders) && len(left.Parents) == len(j.Claims.Parents) {
		return nil
	}
	j.Claims = left
	return s.save()
}

func (s *step) report(order hostwork.Order, outcome hostwork.Outcome, cause *failure) hostwork.Report {
	j := s.journal
	report := hostwork.Report{
		Format: hostwork.Format, Action: order.Action, Revision: order.Revision, Outcome: outcome,
		State: j.Current.state(), Layout: j.Layout, Applied: j.Current.Revision,
		RedirectedAt: j.RedirectedAt, BypassedAt: j.BypassedAt,
	}
	if j.Change != nil {
		report.State = hostwork.Changing
	}
	if cause != nil {
		report.Reason, report.Message = cause.Reason, cause.Message
	}
	return report
}
