package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/handover-dev/handover/shared/partitions"
)

const (
	resource = "keys"
	maxKey   = 1 << 10
	maxValue = 1 << 20
)

func (m *member) serveClients(mux *http.ServeMux) {
	mux.HandleFunc("PUT /keys/{key}", m.serveKey)
	mux.HandleFunc("GET /keys/{key}", m.serveKey)
	mux.HandleFunc("GET /status", m.serveStatus)
}

func (m *member) serveKey(w http.ResponseWriter, r *http.Request) {
	m.requests.Add(1)
	key, writing := r.PathValue("key"), r.Method == http.MethodPut
	value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxValue))
	if err != nil || len(key) > maxKey || !utf8.ValidString(key) {
		http.Error(w, "a key is up to 1 KiB of UTF-8, and a value up to 1 MiB", http.StatusBadRequest)
		return
	}
	routing := &partitions.Routing{}
	if routes := m.routes.Load(); routes != nil {
		routing = routes.Routing()
	}
	p, _ := routing.PartitionOf(resource, key)
	s := m.shard(p)
	if s == nil || !m.participant.Leads(p) {
		if leader, led := routing.Leader(p); led && leader.Name != m.name {
			http.Redirect(w, r, "http://"+leader.Address+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		} else {
			http.Error(w, "the partition has no leader just now", http.StatusServiceUnavailable)
		}
		return
	}

	e, epoch, standbys, err := s.prepare(key, value, writing)
	if err == nil {
		err = m.replicate(r.Context(), standbys, call{Partition: p, Epoch: epoch, Entry: e})
	}
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case !s.confirm(e, epoch) || !m.participant.Leads(p):
		http.Error(w, "the partition's leader is changing", http.StatusServiceUnavailable)
	case writing:
		w.WriteHeader(http.StatusNoContent)
	case e.Key == "":
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(e.Value) // The client notices.
	}
}

// prepare stores a write, and returns the key's latest entry with those who must have it before anyone is told.
// A read of a write that was never acknowledged completes it, so that no later leader takes back what was seen.
func (s *shard) prepare(key string, value []byte, writing bool) (_ entry, epoch uint64, standbys map[string]string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state != partitions.Leader {
		return entry{}, 0, nil, errors.New("the partition's leader is changing")
	}
	if writing {
		s.count++
		s.unconfirmed[key] = true
		err = s.add(entry{Key: key, Value: value, Epoch: s.epoch, Count: s.count})
	}
	if s.unconfirmed[key] {
		standbys = maps.Clone(s.standbys)
	}
	return s.latest[key], s.epoch, standbys, err
}

// confirm reports whether the shard still leads in the epoch.
func (s *shard) confirm(e entry, epoch uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	leads := s.state == partitions.Leader && s.epoch == epoch
	if leads && !s.latest[e.Key].after(e) {
		delete(s.unconfirmed, e.Key)
	}
	return leads
}

func (m *member) serveStatus(w http.ResponseWriter, _ *http.Request) {
	type replica struct {
		State partitions.State `json:"state"`
		Leads bool             `json:"leads"`
		Epoch uint64           `json:"epoch"`
		Keys  int              `json:"keys"`
	}
	replicas := map[partitions.Partition]replica{}
	for p, s := range m.all() {
		s.mu.Lock()
		r := replica{State: s.state, Epoch: s.finished, Keys: len(s.latest)}
		s.mu.Unlock()
		r.Leads = m.participant.Leads(p)
		replicas[p] = r
	}
	_ = json.NewEncoder(w).Encode(struct { // The client notices.
		Name     string                           `json:"name"`
		Started  time.Time                        `json:"started"`
		Requests int64                            `json:"requests"`
		Replicas map[partitions.Partition]replica `json:"replicas"`
	}{m.name, m.started, m.requests.Load(), replicas})
}
