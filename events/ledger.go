package events

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/envelope"
)

const (
	// LedgerStream keeps the allocation ledger of every namespace.
	LedgerStream = "HANDOVER_ALLOCATIONS"
	// LedgerType is the CloudEvents type of a [LedgerEntry].
	LedgerType = "dev.handover.allocation.v1"
	// LedgerFormat is the format that this version writes, and the highest that it reads.
	LedgerFormat = 1
)

// ErrNewerFormat means that a later version of Handover wrote the ledger.
var ErrNewerFormat = errors.New("the ledger is in a newer format: upgrade this program")

// LedgerSubject is where a namespace's ledger is kept.
func LedgerSubject(namespace string) string { return "handover.allocation." + namespace }

// LedgerEntry is one write to the ledger: all that was decided since the last, or a part of a snapshot.
// One with no changes only proves that its writer still owned the namespace when it answered.
type LedgerEntry struct {
	Format int `json:"format"`
	// After is the stream sequence of the namespace's previous entry, or 0.
	After    uint64         `json:"after"`
	Snapshot *SnapshotPart  `json:"snapshot,omitzero"`
	Changes  []ServerChange `json:"changes,omitempty"`
}

// SnapshotPart numbers, from 1, the consecutive entries that together list every server.
type SnapshotPart struct {
	Part  int `json:"part"`
	Parts int `json:"parts"`
}

// ServerChange gives a server as it is from now on.
type ServerChange struct {
	Cause Cause `json:"cause,omitempty"`
	// Request is the id of the request that was given a seat, and Digest tells that request from another under its id.
	Request string      `json:"request,omitempty"`
	Digest  string      `json:"digest,omitempty"`
	Server  *GameServer `json:"server"`
}

// Cause says why a server changed. More may be added.
type Cause string

// The causes.
const (
	CauseCreated    Cause = "Created"    // its pod is about to be made
	CauseObserved   Cause = "Observed"   // its pod was placed, turned ready or ended
	CauseAllocated  Cause = "Allocated"  // a request was given a seat
	CauseConfirmed  Cause = "Confirmed"  // a lease was confirmed
	CauseSDK        Cause = "SDK"        // the game, or its sidecar, called
	CauseHoldEnded  Cause = "HoldEnded"  // a reservation or a lease ran out
	CauseScaledDown Cause = "ScaledDown" // it was idle, and one too many
	CauseReplaced   Cause = "Replaced"   // it was idle, and outdated, stray or out of reach
	CauseEvicted    Cause = "Evicted"    // it was idle, and an eviction asked for it
	CauseRetiring   Cause = "Retiring"   // it was told that its node is being retired, or no longer is
	CausePresumed   Cause = "Presumed"   // it is older than the ledger
	CauseGone       Cause = "Gone"       // its pod is gone, and it leaves the ledger
)

// ReadLedgerEntry reads an entry, ignoring fields that it does not know.
func ReadLedgerEntry(msg *nats.Msg) (LedgerEntry, error) {
	var err error
	entry, _, ok := envelope.OpenQuickly[LedgerEntry](msg, LedgerType)
	if !ok {
		entry, _, err = envelope.OpenAs[LedgerEntry](msg, LedgerType)
	}
	if entry.Format > LedgerFormat {
		return LedgerEntry{}, fmt.Errorf("%w (format %d)", ErrNewerFormat, entry.Format)
	}
	for _, change := range entry.Changes {
		if change.Server == nil {
			return LedgerEntry{}, errors.New("a change in the ledger names no server")
		}
	}
	return entry, err
}

// Ledger folds one namespace's entries into its servers. The zero value is ready for the first entry.
type Ledger struct {
	// Servers is complete as of Sequence, which is 0 until a whole snapshot has been read. Its values are never changed.
	Servers  map[string]*GameServer
	Sequence uint64

	// A reader that starts behind a trim, or has missed entries, gathers the next snapshot.
	gathered     map[string]*GameServer
	gatheredUpTo uint64
}

// Apply takes the entry with the given stream sequence, and reports whether Servers is now complete up to it.
func (l *Ledger) Apply(sequence uint64, entry LedgerEntry) bool {
	if l.Sequence != 0 && entry.After == l.Sequence {
		applyChanges(l.Servers, entry.Changes)
		l.Sequence = sequence
		return true
	}
	switch {
	case entry.Snapshot != nil && entry.Snapshot.Part == 1:
		l.gathered = map[string]*GameServer{}
	case entry.Snapshot == nil || l.gathered == nil || entry.After != l.gatheredUpTo:
		l.gathered = nil
		return false
	}
	applyChanges(l.gathered, entry.Changes)
	l.gatheredUpTo = sequence
	if entry.Snapshot.Part < entry.Snapshot.Parts {
		return false
	}
	l.Servers, l.Sequence, l.gathered = l.gathered, sequence, nil
	return true
}

func applyChanges(servers map[string]*GameServer, changes []ServerChange) {
	for _, change := range changes {
		if change.Cause == CauseGone {
			delete(servers, change.Server.Name)
		} else {
			servers[change.Server.Name] = change.Server
		}
	}
}
