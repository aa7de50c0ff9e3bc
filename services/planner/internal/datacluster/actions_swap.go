package datacluster

import (
	"context"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
)

// AskMatch asks the coordinator about a member and its twin.
type AskMatch struct{ Question wire.MatchQuestion }

func (a AskMatch) apply(ctx context.Context, sh *Shell, s *Situation) error {
	answer, err := wire.Match.Ask(ctx, sh.env.Bus, a.Question)
	if s.heard(err) {
		s.Matches = with(s.Matches, a.Question.Source, &answer)
	}
	return ctx.Err()
}

// Gate is the coordinator's answer about a commit.
type Gate struct {
	wire.GateAnswer
	Twin     string
	Received time.Time
}

// AskGate asks the coordinator what stands against the commit.
type AskGate struct{}

func (AskGate) apply(ctx context.Context, sh *Shell, s *Situation) error {
	answer, err := wire.Gate.Ask(ctx, sh.env.Bus, wire.OperationRef{Namespace: s.Op.Namespace, ID: s.Op.ID})
	if s.heard(err) {
		s.Gate = &Gate{GateAnswer: answer, Twin: s.Mark().Swap.Twin, Received: sh.env.Clock.Now()}
	}
	return ctx.Err()
}

// FreshGate returns nil with an answer in hand that is about the present twin, and as fresh as a proof.
func (s *Situation) FreshGate() Action {
	switch {
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Poll)
	case s.Gate == nil || s.Gate.Twin != s.Mark().Swap.Twin || s.Now.Sub(s.Gate.Received) > proofLife:
		return AskGate{}
	}
	return nil
}

// AskConsent has the coordinator do its part in a replacement.
type AskConsent struct {
	Question wire.Question[wire.OperationRef, wire.Consent]
}

func (a AskConsent) apply(ctx context.Context, sh *Shell, s *Situation) error {
	answer, err := a.Question.Ask(ctx, sh.env.Bus, wire.OperationRef{Namespace: s.Op.Namespace, ID: s.Op.ID})
	if s.heard(err) {
		s.Consents = with(s.Consents, a.Question.Subject(), answer)
	}
	return ctx.Err()
}

// Obtain returns nil only if the coordinator has said yes in this very pass.
func (s *Situation) Obtain(question wire.Question[wire.OperationRef, wire.Consent]) Action {
	consent, asked := s.Consents[question.Subject()]
	switch {
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Poll)
	case !asked:
		return AskConsent{question}
	case consent.Granted:
		return nil
	case consent.Wait != nil:
		return s.Wait(*consent.Wait, Poll)
	}
	return s.Wait(silent(wire.Coordinator, "said neither yes nor why not"), Poll)
}

func (s *Situation) heard(err error) bool {
	if err != nil {
		s.Unanswered = new(CoordinatorSilent(err))
	}
	return err == nil
}

// CoordinatorSilent explains a question to it that failed.
func CoordinatorSilent(err error) events.Blocker {
	return silent(wire.Coordinator, "gave no answer: "+err.Error())
}

func with[V any](values map[string]V, key string, value V) map[string]V {
	if values == nil {
		values = map[string]V{}
	}
	values[key] = value
	return values
}
