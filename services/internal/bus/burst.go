package bus

import (
	"bytes"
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
	next, last := start, Stored{}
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
		burst := l.withinPace(stored, start)
		if len(burst) == 0 || len(burst) == 1 && stored[0].Sequence == start {
			break
		}
		end := stored[len(burst)-1]
		if err := l.Together(ctx, burst); err != nil {
			l.conn.log.Debug().Err(err).Msg("will handle a burst one by one")
			l.singlyThrough = end.Sequence
			break
		}
		next, last = end.Sequence+1, end
		hold()
	}
	// The first is removed by its acknowledgement. What is not removed comes again, which is safe.
	if last.Msg != nil {
		if err := l.removeThrough(ctx, last); err != nil {
			l.giveUpBursts(ctx, err)
		}
	}
	return next > start, nil
}

// removeThrough looks first whether the message is still there. After a long pause the stream may be another.
func (l *lanes) removeThrough(ctx context.Context, last Stored) error {
	stored, err := l.conn.Next(ctx, l.Filter, last.Sequence-1)
	if err != nil || stored.Sequence != last.Sequence || !bytes.Equal(stored.Msg.Data, last.Msg.Data) {
		return err
	}
	return l.conn.Trim(ctx, l.Filter, last.Sequence+1)
}

// withinPace returns the messages before the first that must wait. The one at allowed has had its turn.
func (l *lanes) withinPace(stored []Stored, allowed uint64) (burst []*nats.Msg) {
	for _, s := range stored {
		if s.Sequence != allowed && !l.allow(l.namespaceOf(s.Msg.Subject)) {
			break
		}
		burst = append(burst, s.Msg)
	}
	return burst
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
	for n := 0; n < readsAtOnce && !ended.Load(); n++ {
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
