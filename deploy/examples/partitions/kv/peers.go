package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/shared/partitions/participant"
)

const replicationTimeout = 2 * time.Second

// call is what one member sends another.
type call struct {
	// To guards against an address that has passed to another pod.
	To        string               `json:"to"`
	Partition partitions.Partition `json:"partition"`
	Epoch     uint64               `json:"epoch"`
	// Standby asks for a copy; Entry is to be stored.
	Standby partitions.Peer `json:"standby,omitzero"`
	Entry   entry           `json:"entry,omitzero"`
}

func (m *member) servePeers(mux *http.ServeMux) {
	// The standby is added under the lock that the copy is taken under, so that it misses no write.
	mux.Handle("POST /peer/copy", m.peerCall(func(s *shard, c call) ([]entry, error) {
		if s.state != partitions.Leader || s.epoch != c.Epoch {
			return nil, fmt.Errorf("it does not lead in epoch %d", c.Epoch)
		}
		s.standbys[c.Standby.Name] = c.Standby.Address
		return slices.Collect(maps.Values(s.latest)), nil
	}))
	mux.Handle("POST /peer/store", m.peerCall(func(s *shard, c call) ([]entry, error) {
		if c.Epoch < s.epoch {
			return nil, fmt.Errorf("epoch %d is over", c.Epoch)
		}
		return nil, s.add(c.Entry)
	}))
}

func (m *member) peerCall(answer func(*shard, call) ([]entry, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var c call
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 2*maxValue)).Decode(&c)
		s := m.shard(c.Partition)
		if err != nil || c.To != m.name || s == nil {
			http.Error(w, "no such replica here", http.StatusNotFound)
			return
		}
		s.mu.Lock()
		entries, err := answer(s, c)
		s.mu.Unlock()
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		_ = json.NewEncoder(w).Encode(entries) // The caller notices.
	}
}

func (m *member) copyFrom(ctx context.Context, leader partitions.Peer, t participant.Transition) ([]entry, error) {
	return m.post(ctx, leader.Address, "copy", call{To: leader.Name, Partition: t.Partition, Epoch: t.Epoch, Standby: partitions.Peer{Name: m.name, Address: m.address}})
}

// replicate returns nil once all the standbys have the entry.
func (m *member) replicate(ctx context.Context, standbys map[string]string, c call) (all error) {
	ctx, cancel := context.WithTimeout(ctx, replicationTimeout)
	defer cancel()
	failures := make(chan error, len(standbys))
	for name, address := range standbys {
		c.To = name
		go func(c call) {
			_, err := m.post(ctx, address, "store", c)
			failures <- err
		}(c)
	}
	for range standbys {
		all = errors.Join(all, <-failures)
	}
	return all
}

func (m *member) post(ctx context.Context, address, verb string, c call) (entries []entry, _ error) {
	body, _ := json.Marshal(c) // A call always encodes.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/peer/"+verb, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", c.To, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&entries)
	return entries, err
}
