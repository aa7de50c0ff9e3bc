package ledger

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nuid"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
	"github.com/handover-dev/handover/services/internal/bus"
)

const (
	// maxEntryBytes is a little under NATS's default payload limit.
	maxEntryBytes = 1000 << 10
	// appendTimeout gives up on a leader that has died sooner than its successor is elected.
	appendTimeout = 2 * time.Second
)

// Writer is one term of ownership. After any error it is spent: the write may
// have happened or not, and only reading the ledger, as [Book.Open] does, can tell.
type Writer struct {
	book  *Book
	store bus.Store
	last  uint64
	// quietFor, if set, has the watchers' news held back for that long.
	quietFor time.Duration
}

// Opening is the ledger as a new owner finds it.
type Opening struct {
	Servers map[string]*events.GameServer
	// Fresh says that there was no ledger, or none that could be read. Servers then has those that this replica remembered, all presumed.
	Fresh bool
}

// Open reads the ledger to its end, and fences out every earlier writer.
func (b *Book) Open(ctx context.Context, store bus.Store) (*Writer, Opening, error) {
	last, err := b.catchUp(ctx, store)
	if err != nil {
		return nil, Opening{}, err
	}
	b.mu.RLock()
	opening := Opening{Servers: maps.Clone(b.ledger.Servers), Fresh: last == 0 || b.ledger.Sequence != last}
	seen, tooNew := b.seen, b.tooNew
	b.mu.RUnlock()

	w := &Writer{book: b, store: store, last: last}
	switch {
	case !opening.Fresh:
		return w, opening, w.write(ctx, events.LedgerEntry{})
	case tooNew != nil && last == seen:
		return nil, opening, tooNew
	}
	// Another owner may have come and gone since this replica last heard, so its memory can only make it more careful.
	for name, server := range opening.Servers {
		if !server.State.Ended() {
			opening.Servers[name] = pool.Presume(server)
		}
	}
	return w, opening, w.snapshot(ctx, opening.Servers)
}

// catchUp returns the sequence of the last entry. A leader that is behind
// can make that wrong, but then the write which rests on it is refused.
func (b *Book) catchUp(ctx context.Context, store bus.Store) (uint64, error) {
	for {
		b.mu.RLock()
		seen := b.seen
		b.mu.RUnlock()
		next, err := store.Next(ctx, b.subject, seen)
		if err != nil {
			return 0, err
		}
		if next.Msg != nil {
			_ = b.read(next) // An entry that cannot be read leaves a gap, which Open deals with.
			continue
		}
		last, err := store.Last(ctx, b.subject)
		if err != nil || last.Sequence <= seen {
			return last.Sequence, err
		}
	}
}

// Sequence is that of the last entry written.
func (w *Writer) Sequence() uint64 { return w.last }

// Append makes the changes durable. With none, it proves that the writer still owns the namespace.
func (w *Writer) Append(ctx context.Context, changes []events.ServerChange) error {
	for _, part := range split(changes) {
		if err := w.write(ctx, events.LedgerEntry{Changes: part}); err != nil {
			return err
		}
	}
	return nil
}

// AppendQuietly is [Writer.Append], but watchers hear of it only at [Book.TellHeld], or when a
// later write starts: any that is not quiet, or a quiet one once the news is as old as its quietFor.
func (w *Writer) AppendQuietly(ctx context.Context, changes []events.ServerChange, quietFor time.Duration) error {
	w.quietFor = quietFor
	defer func() { w.quietFor = 0 }()
	return w.Append(ctx, changes)
}

// SnapshotIfDue restates every server, once enough has been written to make that worth while.
func (w *Writer) SnapshotIfDue(ctx context.Context) error {
	b := w.book
	b.mu.RLock()
	if !b.snapshots.due() {
		b.mu.RUnlock()
		return nil
	}
	// If the book is ahead, another owner has written, and so this will be refused.
	servers := maps.Clone(b.ledger.Servers)
	b.mu.RUnlock()
	return w.snapshot(ctx, servers)
}

func (w *Writer) snapshot(ctx context.Context, servers map[string]*events.GameServer) error {
	all := make([]events.ServerChange, 0, len(servers))
	for _, server := range servers {
		all = append(all, events.ServerChange{Server: server})
	}
	parts := split(all)
	for i, part := range parts {
		if err := w.write(ctx, events.LedgerEntry{Snapshot: &events.SnapshotPart{Part: i + 1, Parts: len(parts)}, Changes: part}); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) write(ctx context.Context, entry events.LedgerEntry) error {
	entry.Format, entry.After = events.LedgerFormat, w.last
	msg, err := envelope.SealQuickly(w.book.subject, envelope.Envelope{ID: nuid.Next(), Source: "handover/allocator", Type: events.LedgerType, Time: time.Now()}, entry)
	if err != nil {
		return err
	}
	b, next := w.book, sealed{entry, msg.Data}
	b.mu.Lock()
	b.sent = next
	b.tellHeld(w.quietFor)
	b.holding = w.quietFor > 0
	seen := b.seen
	b.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	if w.last, err = w.store.Append(ctx, msg, w.last); err != nil {
		return fmt.Errorf("writing the ledger: %w", err)
	}
	if w.last <= seen {
		// Someone has made the stream by hand, or restored it, and its sequences have gone back.
		b.mu.Lock()
		b.seen, b.snapshots = 0, snapshots{}
		b.mu.Unlock()
	}
	b.apply(w.last, next, nil)
	return nil
}

// split cuts changes into at least one part, each of which fits a message however much JSON must escape.
func split(changes []events.ServerChange) [][]events.ServerChange {
	const worstEscape, fixedBytes, itemBytes = 6, 1200, 350
	var parts [][]events.ServerChange
	start, size := 0, 0
	for i, change := range changes {
		s := change.Server
		bound := fixedBytes + worstEscape*pods.Weight(s) + itemBytes*(len(s.Ports)+len(s.Addresses)+len(s.Counters)+len(s.Lists))
		if size += bound; size > maxEntryBytes && i > start {
			parts, start, size = append(parts, changes[start:i]), i, bound
		}
	}
	return append(parts, changes[start:])
}
