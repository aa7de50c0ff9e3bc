package wire

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/tracing"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// AnswerTimeout is how long a question is waited for, and worked on. It leaves time to report a data system that hangs.
const AnswerTimeout = driver.RoundTimeout + 5*time.Second

// Question is something that one service asks another when only a fresh answer will do.
type Question[Q, A any] struct {
	service string
	name    string
	// scope, if set, ends the subject, so that one replica can answer for it.
	scope string
}

// Check asks the syncer for a survey, and what stands against excluding some members.
var Check = Question[CheckQuestion, CheckAnswer]{service: Syncer, name: "check"}

// CheckQuestion names every member that would be excluded. With none, only the survey is made.
type CheckQuestion struct {
	Cluster  ClusterRef              `json:"cluster"`
	Excluded []v1alpha1.MemberIntent `json:"excluded,omitempty"`
	// Twin, with its Partner, asks about a swap instead.
	Twin *v1alpha1.MemberIntent `json:"twin,omitempty"`
}

// CheckAnswer is the syncer's answer to a [CheckQuestion].
type CheckAnswer struct {
	Survey Survey `json:"survey"`
	// Refusal will not pass by waiting; Wait may.
	Refusal  *events.Blocker `json:"refusal,omitempty"`
	Wait     *events.Blocker `json:"wait,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	// Assignment is the driver's note of what a swap's outgoing member has.
	Assignment string `json:"assignment,omitempty"`
}

// Prove asks the syncer for evidence that a member may be removed.
var Prove = Question[ProofQuestion, ProofAnswer]{service: Syncer, name: "prove"}

// ProofQuestion names the member.
type ProofQuestion struct {
	Cluster ClusterRef            `json:"cluster"`
	Member  v1alpha1.MemberIntent `json:"member"`
}

// ProofAnswer says Empty in so many words, so that an answer which is cut short or misread proves nothing.
type ProofAnswer struct {
	Empty    bool            `json:"empty"`
	Evidence []string        `json:"evidence,omitempty"`
	Doubt    *events.Blocker `json:"doubt,omitempty"`
	// KeepVolumes says why the member's volumes must not be deleted, whatever a later answer says.
	KeepVolumes string `json:"keepVolumes,omitempty"`
	// Abort says why the operation must end.
	Abort *events.Blocker `json:"abort,omitempty"`
}

// Status asks any replica of a service how it is.
func Status(service string) Question[struct{}, ServiceStatus] {
	return Question[struct{}, ServiceStatus]{service: service, name: "status"}
}

// ServiceStatus is a replica's answer to [Status].
type ServiceStatus struct {
	Version  string `json:"version"`
	NotReady string `json:"notReady,omitempty"`
}

// Subject is where the question is asked.
func (q Question[Q, A]) Subject() string {
	return strings.TrimSuffix("handover.ask."+q.service+"."+q.name+"."+q.scope, ".")
}

func (q Question[Q, A]) questionEvent() bus.Event[Q] {
	return bus.Event[Q]{Type: "dev.handover.ask." + q.name + ".v1", Source: "asker"}
}

func (q Question[Q, A]) answerEvent() bus.Event[A] {
	return bus.Event[A]{Type: "dev.handover.answer." + q.name + ".v1", Source: q.service}
}

// Ask puts the question, and waits for the answer.
func (q Question[Q, A]) Ask(ctx context.Context, store bus.Store, question Q) (answer A, err error) {
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	ctx, end := tracing.Poll(ctx, "ask "+q.name, trace.SpanKindClient)
	defer func() { end(err) }()
	msg, err := q.questionEvent().Seal(ctx, q.Subject(), question)
	if err != nil {
		return answer, err
	}
	if msg, err = store.Ask(ctx, msg); err != nil {
		return answer, err
	}
	return q.answerEvent().Open(msg)
}

// Responder answers the question with the given function, in the asker's trace.
func (q Question[Q, A]) Responder(answer func(context.Context, Q) (A, error)) bus.Responder {
	return bus.Responder{Subject: q.Subject(), Answer: func(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
		question, e, err := envelope.OpenAs[Q](msg, q.questionEvent().Type)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(envelope.InTrace(ctx, e.TraceParent), AnswerTimeout)
		defer cancel()
		ctx, end := tracing.Start(ctx, "answer "+q.name, trace.SpanKindServer)
		a, err := answer(ctx, question)
		end(err)
		if err != nil {
			return nil, err
		}
		return q.answerEvent().Seal(ctx, msg.Reply, a)
	}}
}
