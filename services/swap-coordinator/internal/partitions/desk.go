package partitions

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// probeTimeout is how long members get to answer. An eviction leaves time for two probes.
const probeTimeout = 2 * time.Second

// desk holds the driver's questions that wait for the members to answer a probe.
type desk struct {
	asked chan *question
	// probed were asked before the probe that is out, and waiting after it.
	probed, waiting []*question
	timeUp          <-chan time.Time
	late            bool
	// unreadable is what was wrong with the last report that could not be read.
	unreadable error
}

type question struct {
	wire.PartitionsQuestion
	// intent is the revision that the API server had when it was asked.
	intent   int64
	answer   result
	answered chan result
}

type result struct {
	wire.PartitionsAnswer
	err error
}

// ask is the responder. It hands the question to the conductor's goroutine.
func (c *conductor) ask(ctx context.Context, asked wire.PartitionsQuestion) (wire.PartitionsAnswer, error) {
	q := &question{PartitionsQuestion: asked, answered: make(chan result, 1)}
	if asked.Call.Fresh() {
		cluster, err := kube.Find[v1alpha1.DataCluster](ctx, c.env.Kube, c.key)
		if err != nil || cluster == nil {
			return wire.PartitionsAnswer{}, cmp.Or(err, errGone)
		}
		q.intent = cluster.Status.Intent.Revision
	}
	for submit := c.desk.asked; ; submit = nil {
		select {
		case submit <- q:
		case r := <-q.answered:
			return r.PartitionsAnswer, r.err
		case <-ctx.Done():
			return wire.PartitionsAnswer{}, fmt.Errorf("the controller of the partitions stopped: %w", ctx.Err())
		}
	}
}

// take answers a question at once if it need not be fresh, and says whether a pass is called for.
func (c *conductor) take(q *question) bool {
	if q.Call.Fresh() {
		c.desk.waiting = append(c.desk.waiting, q)
		return true
	}
	answer := c.controller.Answer(q.PartitionsQuestion)
	// A member written in another language would otherwise seem only silent.
	if unhealthy := answer.Survey.Unhealthy; unhealthy != nil && c.desk.unreadable != nil {
		answer.Survey.Warnings = append(answer.Survey.Warnings, fmt.Sprintf("a report could not be read: %.200s", c.desk.unreadable))
	} else if q.Call == wire.CallSurvey {
		c.desk.unreadable = nil
	}
	q.answered <- result{PartitionsAnswer: answer}
	return false
}

var errBehind = errors.New("the swap-coordinator has not seen the DataCluster's latest intent yet")

// settle returns the questions that have their answers now, and starts the next probe.
func (c *conductor) settle() (settled []*question) {
	d := &c.desk
	behind := func(q *question) bool { return c.wish.Intent < q.intent }
	incomplete := func(q *question) bool { return behind(q) || !c.controller.Probed(q.PartitionsQuestion) }
	if d.late || !slices.ContainsFunc(d.probed, incomplete) {
		settled, d.probed, d.timeUp, d.late = d.probed, nil, nil, false
	}
	for _, q := range settled {
		if q.answer.PartitionsAnswer = c.controller.Answer(q.PartitionsQuestion); behind(q) {
			q.answer = result{err: errBehind}
		}
	}
	if len(d.probed) == 0 && len(d.waiting) > 0 {
		d.probed, d.waiting, d.timeUp = d.waiting, nil, time.After(probeTimeout)
		c.controller.Probe(rand.Text())
	}
	return settled
}
