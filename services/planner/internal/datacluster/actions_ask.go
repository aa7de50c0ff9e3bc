package datacluster

import (
	"context"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
)

// AskCheck asks the syncer, and then the tracker, what stands against a proposal.
type AskCheck struct {
	Question wire.CheckQuestion
	// Leaving are the pods that it would remove.
	Leaving []string
	// Wish is the id of the wish that upkeep asks for.
	Wish string
}

func (a AskCheck) apply(ctx context.Context, sh *Shell, s *Situation) error {
	answer, err := wire.Check.Ask(ctx, sh.env.Bus, a.Question)
	if err != nil {
		s.Unanswered = new(silent(wire.Syncer, "gave no answer: "+err.Error()))
		return ctx.Err()
	}
	if len(a.Leaving) > 0 && answer.Refusal == nil && answer.Survey.Fault == nil {
		budgets, err := wire.Afford.Ask(ctx, sh.env.Bus, wire.AffordQuestion{Namespace: s.Cluster.Namespace, Leaving: a.Leaving})
		if err != nil {
			s.Unanswered = new(silent(wire.Tracker, "gave no answer: "+err.Error()))
			return ctx.Err()
		}
		answer.Refusal = budgets.Refusal
	}
	if a.Wish != "" {
		s.WishChecks[a.Wish] = &answer
	} else {
		s.Check = &answer
	}
	return nil
}

// AskPermit asks the tracker for leave to stop a pod.
type AskPermit struct{ Question wire.PermitQuestion }

func (a AskPermit) apply(ctx context.Context, sh *Shell, s *Situation) error {
	answer, err := wire.Permit.Ask(ctx, sh.env.Bus, a.Question)
	if err != nil {
		s.Unanswered = new(silent(wire.Tracker, "gave no permit: "+err.Error()))
	} else {
		s.Permit = &Permit{Consent: answer, Pod: a.Question.Pod}
	}
	return ctx.Err()
}

// AskProof asks the syncer for evidence that a member may be removed.
type AskProof struct{ Question wire.ProofQuestion }

func (a AskProof) apply(ctx context.Context, sh *Shell, s *Situation) error {
	answer, err := wire.Prove.Ask(ctx, sh.env.Bus, a.Question)
	if err != nil {
		s.Unanswered = new(silent(wire.Syncer, "gave no proof: "+err.Error()))
	} else {
		s.Proof = &Proof{ProofAnswer: answer, Member: a.Question.Member.Name, Received: sh.env.Clock.Now()}
	}
	return ctx.Err()
}

// AskStatus finds out whether any syncer runs.
type AskStatus struct{}

func (AskStatus) apply(ctx context.Context, sh *Shell, s *Situation) error {
	_, err := wire.Status(wire.Syncer).Ask(ctx, sh.env.Bus, struct{}{})
	if s.SyncerAlive = err == nil; !s.SyncerAlive {
		s.Unanswered = new(silent(wire.Syncer, "does not answer"))
	}
	return ctx.Err()
}

var silenceReasons = map[string]string{wire.Syncer: "SyncerSilent", wire.Tracker: "TrackerSilent", wire.Coordinator: "CoordinatorSilent"}

func silent(service, what string) events.Blocker {
	return events.Blocker{
		Reason: silenceReasons[service], Message: "the " + service + " " + what,
		Remedy: "check that it and the watcher run, with: handover doctor",
	}
}
