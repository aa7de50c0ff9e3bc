package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// maxBurst is half of what NATS takes in one atomic write. A longer backlog is a flood, in which namespaces take turns.
	maxBurst = 500
	// readsAtOnce keeps a burst's reads from waiting for each other's round trips.
	readsAtOnce = 64
)

// serveBurst handles the first message together with all behind it, and reports whether it did.
//
// It goes on while more arrive, and removes them only at the end, as the consumer then hands the next to any replica.
func (l *lanes) serveBurst(ctx context.Context, first *nats.Msg, meta *jetstream.MsgMetadata, hold func()) bool {
	start := meta.Sequence.Stream
	if l.Together == nil || meta.NumPending == 0 || meta.NumPending >= maxBurst || start <= l.singlyThrough || time.Now().Before(l.singlyUntil) {
		return false
	}
	next := start // the first that has not been handled
	for batch := []*nats.Msg{first}; ; batch = nil {
		more, last, err := l.readBurst(ctx, meta.Stream, max(next, start+1), start+maxBurst)
		if err != nil {
			l.giveUpBursts(ctx, err)
		}
		if len(more) == 0 {
			break
		}
		if err := l.Together(ctx, append(batch, more...)); err != nil {
			l.conn.log.Debug().Err(err).Msg("will handle a burst one by one")
			l.singlyThrough = last
			break
		}
		next = last + 1
		hold()
	}
	if next == start {
		return false
	}
	// What is not removed comes again, which is safe.
	if err := l.conn.Trim(ctx, l.Filter, next); err != nil {
		l.giveUpBursts(ctx, err)
	}
	return true
}

func (l *lanes) giveUpBursts(ctx context.Context, cause error) {
	if ctx.Err() == nil {
		l.conn.log.Warn().Err(cause).Msg("cannot handle a burst together, and will handle messages one by one for a while")
		l.singlyUntil = time.Now().Add(blindSpell)
	}
}

// readBurst returns the messages from a sequence on, and that of the last. It stops at one that must wait for
// its pace, and returns none if the stream reaches the limit. No message before the last is left out.
func (l *lanes) readBurst(ctx context.Context, stream string, from, limit uint64) (burst []*nats.Msg, last uint64, _ error) {
	info, err := l.info(ctx, stream)
	if err != nil || info.State.LastSeq < from || info.State.LastSeq >= limit {
		return nil, 0, err
	}
	// Each read asks for the first at or after a sequence, and so also proves that there is none between.
	found := make([]*jetstream.RawStreamMsg, info.State.LastSeq-from+1)
	var reading errgroup.Group
	reading.SetLimit(readsAtOnce)
	for i := range found {
		reading.Go(func() (err error) {
			found[i], err = l.firstFrom(ctx, stream, from+uint64(i), l.Filter)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, 0, err
	}
	for _, raw := range found {
		if raw != nil && raw.Sequence <= last {
			continue
		}
		if raw == nil || !l.allow(l.namespaceOf(raw.Subject)) {
			break
		}
		burst, last = append(burst, plain(raw)), raw.Sequence
	}
	return burst, last, nil
}

// firstFrom returns nil if there is no such message.
func (l *lanes) firstFrom(ctx context.Context, stream string, sequence uint64, filter string) (*jetstream.RawStreamMsg, error) {
	raw, err := call(ctx, l.conn, stream, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return l.stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(filter))
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return raw, err
}
