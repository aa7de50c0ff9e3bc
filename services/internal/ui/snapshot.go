package ui

import (
	"bytes"
	"encoding/json"
	"time"
)

// restFactor keeps the taking of snapshots to a fifth of a core, however large and busy the cluster is.
const restFactor = 4

// snapshot is all that a page shows, encoded once for all pages. It never changes.
type snapshot struct {
	version uint64
	status  status
	tables  map[string]table
}

// table holds encoded rows by their keys. In an update, a row that is null has gone.
type table map[string]json.RawMessage

type status struct {
	Scope
	Facts    reading `json:"facts"`
	Progress reading `json:"progress"`
	Packing  packing `json:"packing"`
	// Unreadable counts the progress events that this version cannot read.
	Unreadable int `json:"unreadable,omitempty"`
}

// update takes a page from one snapshot to another.
type update struct {
	Status status           `json:"status"`
	Tables map[string]table `json:"tables"`
}

// snapshot returns the last one if nothing has changed. Nothing is worked out while no page asks.
func (b *Board) snapshot() *snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	// The version is read first, so that a change which this snapshot misses makes another.
	version, began := b.version.Load(), time.Now()
	facts, progress := *b.facts.Load(), *b.progress.Load()
	if facts.State == live && b.cluster.isStale() {
		facts.State = stale
	}
	if last := b.latest; last != nil && (last.version == version && last.status.Facts == facts || began.Before(b.restEnd)) {
		return last
	}

	var views clusterViews
	if facts.State != loading { // Half of the facts would give counts that were never true.
		views = b.cluster.views()
	}
	operations, unreadable := b.records.views()
	b.latest = &snapshot{
		version: version,
		status:  status{b.scope, facts, progress, packingOf(views.nodes), unreadable},
		tables: map[string]table{
			"nodes": encode(views.nodes), "dataClusters": encode(views.dataClusters), "budgets": encode(views.budgets),
			"warming": encode(views.warming), "operations": encode(operations),
		},
	}
	b.restEnd = time.Now().Add(restFactor * time.Since(began))
	return b.latest
}

func encode[T any](rows map[string]T) table {
	encoded := make(table, len(rows))
	for key, row := range rows {
		encoded[key], _ = json.Marshal(row) // Views hold only what was decoded from JSON.
	}
	return encoded
}

// since returns the rows that differ from an earlier snapshot's, and whether anything does.
func (s *snapshot) since(earlier *snapshot) (update, bool) {
	u := update{Status: s.status, Tables: map[string]table{}}
	for name, rows := range s.tables {
		changed := table{}
		for key, row := range rows {
			if !bytes.Equal(row, earlier.tables[name][key]) {
				changed[key] = row
			}
		}
		for key := range earlier.tables[name] {
			if rows[key] == nil {
				changed[key] = nil
			}
		}
		if len(changed) > 0 {
			u.Tables[name] = changed
		}
	}
	return u, len(u.Tables) > 0 || s.status != earlier.status
}
