package owner

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/services/allocator/internal/pool"
)

const (
	// maxBatch bounds how long the first job of a batch waits for the others to be decided.
	maxBatch = 1024
	// queueBatch is the number of callers from which they are taken to be queuing.
	queueBatch = 8
	// fillLimit is the longest that a batch waits for more callers.
	fillLimit = 4 * time.Millisecond
	// tellAfter is how long sidecars give way to a burst of callers. They do not wait for the end of a slowWrite.
	tellAfter, slowWrite = 75 * time.Millisecond, 20 * time.Millisecond
)

// job is something to be decided by the pool, which belongs to the goroutine that runs [owner.serve].
type job struct {
	decide func(*pool.Pool)
	// prepare, if set, runs while the decision is being written.
	prepare func()
	// done gets the ledger's sequence once the decision is durable, or else why it may not be.
	done func(sequence uint64, err error)
	// answers says that someone will act on the decision. Then even one that changes
	// nothing is written, or an owner that was deposed could answer from the past.
	answers bool
}

// batch is the jobs that share a write.
type batch struct {
	pool  *pool.Pool
	clock clock.PassiveClock

	jobs []job
	// callers counts the jobs that answer someone.
	callers    int
	afterCrowd bool
}

func (b *batch) decide(j job) {
	b.pool.Advance(b.clock.Now())
	j.decide(b.pool)
	if b.jobs = append(b.jobs, j); j.answers {
		b.callers++
	}
}

func (b *batch) isCrowd() bool { return b.callers >= queueBatch }

// isCrowdsTail is for the last few of a crowd, who would otherwise be answered behind the news for all of its sidecars.
func (b *batch) isCrowdsTail() bool { return b.afterCrowd && b.callers > 0 && !b.isCrowd() }

// fill decides the jobs that are waiting, and then those that come until it has the callers that it expects, or the limit is reached.
func (b *batch) fill(jobs <-chan job, expected int, limit <-chan time.Time) {
	for len(b.jobs) < maxBatch && (len(jobs) > 0 || b.callers < expected) {
		select {
		case j := <-jobs:
			b.decide(j)
		case <-limit:
			expected = 0
		}
	}
}

// expectedNext returns how many callers the next batch should wait for, given the jobs that came during this one's write.
//
// A write costs NATS as much as dozens of requests do, and callers that are queuing come straight back once they are answered.
// Taking only those that are there would split them into small groups, each with its own write. To wait for more than most would leave the cores idle.
func (b *batch) expectedNext(waiting int) int {
	if !b.isCrowd() {
		return 0
	}
	return (b.callers + waiting) * 3 / 5
}

// successorDue returns when the next batch begins if nobody comes, given when there is other work. A crowd's sidecars wait for it.
func (b *batch) successorDue(work, now time.Time) time.Time {
	switch answered := now.Add(fillLimit); {
	case b.isCrowd():
		return now
	case b.isCrowdsTail() && (work.IsZero() || work.After(answered)):
		return answered
	}
	return work
}

// outcome is the ledger's sequence after a write, or why that may have failed.
type outcome struct {
	sequence uint64
	err      error
}

// finish gets the answers ready during the write, so that they all leave together as soon as it is durable.
func (b *batch) finish(ctx context.Context, written <-chan outcome) error {
	for _, j := range b.jobs {
		if j.prepare != nil {
			j.prepare()
		}
	}
	write := outcome{err: errDisowned}
	select {
	case write = <-written:
	case <-ctx.Done():
	}
	for _, j := range b.jobs {
		j.done(write.sequence, write.err)
	}
	return write.err
}
