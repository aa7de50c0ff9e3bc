package ledger

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
)

// Book is a replica's copy of one namespace's ledger. It holds only what is durable, and may be behind.
type Book struct {
	subject string
	clock   clock.PassiveClock

	mu     sync.RWMutex
	ledger events.Ledger
	// seen is the sequence of the last entry that was read. If the ledger's is lower, some are missing.
	seen uint64
	// tooNew is set if that is because of their format.
	tooNew    error
	receipts  receipts
	snapshots snapshots
	traffic   traffic
	watchers  map[string][]*watcher
	// While holding, what the watchers are to hear goes into held.
	holding bool
	held    []heldView
	// sent spares the owner decoding its own entry, if that comes back before its acknowledgement.
	sent sealed
}

// sealed is an entry with its encoding.
type sealed struct {
	entry events.LedgerEntry
	data  []byte
}

func newBook(namespace string, clock clock.PassiveClock) *Book {
	return &Book{subject: events.LedgerSubject(namespace), clock: clock, watchers: map[string][]*watcher{}}
}

// Server returns a server's record, or nil.
func (b *Book) Server(name string) *events.GameServer {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.ledger.Servers[name]
}

// HasServers reports whether there is any.
func (b *Book) HasServers() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.ledger.Servers) > 0
}

// Receipt returns the change that gave a request its seat, for at least [events.IdempotencyWindow].
func (b *Book) Receipt(id string) (events.ServerChange, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.receipts.find(id, b.clock.Now())
}

// read takes a stored entry, unless the book has it already.
func (b *Book) read(stored bus.Stored) error {
	b.mu.RLock()
	seen, next := b.seen, b.sent
	b.mu.RUnlock()
	if stored.Sequence <= seen {
		return nil
	}
	var err error
	if next.data == nil || !bytes.Equal(next.data, stored.Msg.Data) {
		next.data = stored.Msg.Data
		next.entry, err = events.ReadLedgerEntry(stored.Msg)
	}
	b.apply(stored.Sequence, next, err)
	return err
}

func (b *Book) apply(sequence uint64, next sealed, unreadable error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if sequence <= b.seen {
		return
	}
	b.seen = sequence
	if unreadable != nil {
		if errors.Is(unreadable, events.ErrNewerFormat) {
			b.tooNew = unreadable
		}
		return
	}
	now, entry := b.clock.Now(), next.entry
	b.receipts.add(entry.Changes, now)
	if entry.Snapshot == nil {
		b.traffic.add(len(next.data), now)
	}
	followsOn := entry.After == b.ledger.Sequence && entry.After != 0
	complete := b.ledger.Apply(sequence, entry)
	b.snapshots.note(sequence, entry.Snapshot, len(next.data), complete, now)
	if !complete {
		return
	}
	b.tooNew = nil
	if len(entry.Changes) > 0 {
		b.snapshots.emptied = len(b.ledger.Servers) == 0
	}
	switch {
	case !followsOn:
		for name := range b.watchers {
			b.tell(b.ledger.Servers[name])
		}
	case entry.Snapshot == nil:
		for _, change := range entry.Changes {
			b.tell(change.Server)
		}
	}
}

// receipts remembers who was given what. Each is aged by this replica's clock, from
// when it was read here, which is no earlier than when it was written (rule NoForeignClocks).
type receipts struct {
	byID   map[string]*receipt
	oldest []*receipt
}

type receipt struct {
	events.ServerChange
	read time.Time
}

func (r *receipts) add(changes []events.ServerChange, now time.Time) {
	for len(r.oldest) > 0 && now.Sub(r.oldest[0].read) > events.IdempotencyWindow {
		if id := r.oldest[0].Request; r.byID[id] == r.oldest[0] {
			delete(r.byID, id)
		}
		r.oldest[0], r.oldest = nil, r.oldest[1:]
	}
	for _, change := range changes {
		if change.Request == "" {
			continue
		}
		if r.byID == nil {
			r.byID = map[string]*receipt{}
		}
		r.byID[change.Request] = &receipt{change, now}
		r.oldest = append(r.oldest, r.byID[change.Request])
	}
}

func (r *receipts) find(id string, now time.Time) (events.ServerChange, bool) {
	if found := r.byID[id]; found != nil && now.Sub(found.read) <= events.IdempotencyWindow {
		return found.ServerChange, true
	}
	return events.ServerChange{}, false
}
