package owner

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
)

const (
	// maxWaiting requests are held. Any more are dropped, and their callers ask again.
	maxWaiting = 16 << 10
	// echoInterval is how often the owner sends itself an echo: see [arrivals].
	echoInterval = 100 * time.Millisecond
)

// arrivals estimates when a request reached NATS, by this machine's clock alone (rule NoForeignClocks).
//
// The time at which it is read would miss a wait in a socket while the process was paused or swamped. So
// the owner sends itself echoes down the same connection: a request behind an echo is no older than that, and
// one which no echo has overtaken for long has been waiting. It errs by at most two intervals, in the request's favour.
type arrivals struct {
	start, lastEcho time.Time
}

func (a *arrivals) stamp(now time.Time) []byte {
	return strconv.AppendInt(nil, int64(now.Sub(a.start)), 10)
}

func (a *arrivals) hear(stamp []byte) {
	if sent, err := strconv.ParseInt(string(stamp), 10, 64); err == nil {
		a.lastEcho = a.start.Add(time.Duration(sent))
	}
}

func (a *arrivals) of(read time.Time) time.Time {
	if latest := a.lastEcho.Add(2 * echoInterval); latest.Before(read) {
		return latest
	}
	return read
}

// listen takes the namespace's requests and questions. It joins no queue group: NATS would
// go on dealing a share of them to an owner that hangs. One that was deposed hears them too, and fails its write.
func (o *owner) listen(ctx context.Context, helpers *sync.WaitGroup) (stop func(), err error) {
	messages, echoes := make(chan *nats.Msg, maxWaiting), "handover.ask."+wire.Allocator+".echo."+rand.Text()
	now := o.env.Clock.Now()
	arrived := &arrivals{start: now, lastEcho: now}
	if stop, err = o.conn.Listen(messages, events.AllocateSubject(o.namespace), echoes); err != nil {
		return nil, err
	}
	helpers.Go(func() {
		ticker := time.NewTicker(echoInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				_ = o.conn.Send(&nats.Msg{Subject: echoes, Data: arrived.stamp(o.env.Clock.Now())}) // With no connection there are no requests either.
			}
		}
	})
	helpers.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case msg := <-messages:
				if msg.Subject == echoes {
					arrived.hear(msg.Data)
				} else if msg.Reply != "" { // Otherwise nobody would learn of the seat.
					o.take(ctx, msg, arrived.of(o.env.Clock.Now()))
				}
			}
		}
	})
	for _, responder := range []bus.Responder{wire.CallOwner(o.namespace).Responder(o.call), wire.AskOwnerToRelease(o.namespace).Responder(o.release)} {
		responder.Unshared = true
		helpers.Go(func() {
			if err := o.conn.Respond(ctx, responder); err != nil {
				o.log.Error().Err(err).Msg("cannot take questions")
				o.disown()
			}
		})
	}
	return stop, nil
}

func (o *owner) take(ctx context.Context, msg *nats.Msg, arrived time.Time) {
	read, err := events.ReadAllocationRequest(msg)
	r := &reply{subject: msg.Reply, traceParent: read.TraceParent, arrived: arrived}
	refuse := func(outcome events.Outcome, message string) {
		r.answer = events.Allocation{ID: read.ID, Outcome: outcome, Message: message}
		r.encode()
		o.send(ctx, r)
	}
	if err != nil {
		refuse(events.OutcomeRejected, err.Error())
		return
	}
	if err := o.admitRequest(read.ID); err != nil {
		refuse(events.OutcomeUnavailable, err.Error())
		return
	}
	request := pool.NewRequest(read, arrived)
	select {
	case <-ctx.Done():
	case o.jobs <- job{
		answers: true,
		decide:  func(p *pool.Pool) { r.answer = p.Allocate(request) },
		prepare: r.encode,
		done: func(_ uint64, err error) {
			if err != nil {
				refuse(events.OutcomeUnavailable, err.Error()+"; send the request again under the same id")
			} else {
				o.send(ctx, r)
			}
		},
	}:
	}
}

// reply is an answer on its way to a caller.
type reply struct {
	subject, traceParent string
	arrived              time.Time
	answer               events.Allocation

	encoded *nats.Msg
	err     error
}

func (r *reply) encode() { r.encoded, r.err = r.answer.Reply(r.subject) }

func (o *owner) send(ctx context.Context, r *reply) {
	if r.err == nil {
		r.err = o.conn.Send(r.encoded)
	}
	if r.err != nil {
		o.log.Debug().Err(r.err).Str("id", r.answer.ID).Msg("cannot send an answer")
	}
	o.metrics.answered(r.answer, o.env.Clock.Since(r.arrived))
	if r.traceParent != "" {
		o.spanOf(r.answer, r.arrived).Record(envelope.InTrace(ctx, r.traceParent))
	}
}

func (o *owner) call(ctx context.Context, call wire.ServerCall) (wire.ServerAnswer, error) {
	if err := o.admitCall(call); err != nil {
		return wire.ServerAnswer{}, err
	}
	var answer wire.ServerAnswer
	version, err := o.ask(ctx, true, func(p *pool.Pool) { answer.Server, answer.Refusal = p.Call(call) })
	if err != nil {
		return wire.ServerAnswer{}, err
	}
	// A later job of the batch may have changed the server again, and a version must stand for one state.
	if answer.Version = version; answer.Server != nil {
		if latest := o.book.View(call.Pod); latest.Server != nil {
			answer.ServerView = latest
		}
	}
	return answer, nil
}

func (o *owner) release(ctx context.Context, pod wire.PodRef) (wire.Consent, error) {
	var consent wire.Consent
	if _, err := o.ask(ctx, true, func(p *pool.Pool) { consent = p.Release(pod) }); err != nil {
		return wire.Consent{}, err
	}
	return consent, nil
}
