package bus

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// maxBurst is half of what NATS takes in one atomic write. A longer backlog is a flood, in which namespaces take turns.
	maxBurst    = 500
	readsAtOnce = 32
)

// serveBurst handles the consumer's first message together with those behind it, and reports whether it did.
//
// It goes on while more arrive, and removes them only at the end, as the consumer then hands the next to any replica.
// The first is read again like the rest: a consumer on another server may deliver one that was just removed.
func (l *lanes) serveBurst(ctx context.Context, first *jetstream.MsgMetadata, hold func()) (served bool, _ error) {
	start := first.Sequence.Stream
	if l.Together == nil || first.NumPending >= maxBurst || start <= l.singlyThrough || time.Now().Before(l.singlyUntil) {
		return false, nil
	}
	next := start
	for next < start+maxBurst {
		stored, err := l.conn.readOn(ctx, l.Filter, next, start+maxBurst)
		if err != nil {
			l.giveUpBursts(ctx, err)
		}
		if len(stored) == 1 && stored[0].Sequence == start {
			// It may be the start of a burst, whose rest should not wait for the consumer.
			if err := l.handle(ctx, stored[0].Msg, first); err != nil {
				return true, err
			}
			next++
			continue
		}
		burst, last := l.withinPace(stored, start)
		if len(burst) == 0 || last == start {
			break
		}
		if err := l.Together(ctx, burst); err != nil {
			l.conn.log.Debug().Err(err).Msg("will handle a burst one by one")
			l.singlyThrough = last
			break
		}
		next = last + 1
		hold()
	}
	// The first is removed by its acknowledgement. What is not removed comes again, which is safe.
	if next > start+1 {
		if err := l.conn.Trim(ctx, l.Filter, next); err != nil {
			l.giveUpBursts(ctx, err)
		}
	}
	return next > start, nil
}

// withinPace returns the messages before the first that must wait, and the last one's sequence. That at allowed has had its turn.
func (l *lanes) withinPace(stored []Stored, allowed uint64) (burst []*nats.Msg, last uint64) {
	for _, s := range stored {
		if s.Sequence != allowed && !l.allow(l.namespaceOf(s.Msg.Subject)) {
			break
		}
		burst, last = append(burst, s.Msg), s.Sequence
	}
	return burst, last
}

func (l *lanes) giveUpBursts(ctx context.Context, cause error) {
	if ctx.Err() == nil {
		l.conn.log.Warn().Err(cause).Msg("cannot handle a burst together, and will handle messages one by one for a while")
		l.singlyUntil = time.Now().Add(blindSpell)
	}
}

// readOn returns the messages from one sequence to about another, with none left out between.
// Each read is for the first at or after a sequence, and so proves that there is no other before it.
func (c *Conn) readOn(ctx context.Context, filter string, from, limit uint64) (stored []Stored, _ error) {
	found := make([]Stored, limit-from)
	var taken atomic.Uint64
	var ended atomic.Bool
	readUpTo := func(count uint64) error {
		for !ended.Load() && taken.Load() < count {
			i := taken.Add(1) - 1
			if i >= count {
				break
			}
			var err error
			if found[i], err = c.Next(ctx, filter, from+i-1); found[i].Msg == nil {
				ended.Store(true)
				return err
			}
		}
		return nil
	}
	// Two reads in turn show that a message came alone, as most do.
	err := readUpTo(min(2, limit-from))
	var reading errgroup.Group
	for range readsAtOnce {
		reading.Go(func() error { return readUpTo(limit - from) })
	}
	if err = errors.Join(err, reading.Wait()); err != nil {
		return nil, err
	}
	for next := from; next < limit && found[next-from].Msg != nil; next = found[next-from].Sequence + 1 {
		stored = append(stored, found[next-from])
	}
	return stored, nil
}
