package main

import (
	"encoding/json"
	"errors"
	"net/http"
)

// The states of the contract.
const (
	joining  = "joining"
	serving  = "serving"
	draining = "draining"
	left     = "left"
	twin     = "twin"
)

type status struct {
	Name       string `json:"name"`
	State      string `json:"state"`
	Holds      int    `json:"holds"`
	SoleCopies int    `json:"soleCopies"`
	Healthy    bool   `json:"healthy"`
	MinMembers int    `json:"minMembers"`
	Unit       string `json:"unit"`
	Message    string `json:"message,omitempty"`
	Twins      bool   `json:"twins"`
	Of         string `json:"of,omitempty"`
	Behind     *int   `json:"behind,omitempty"`
}

// serveContract is all that Handover asks of an application.
func (m *member) serveContract(mux *http.ServeMux) {
	mux.Handle("GET /handover/v1/status", m.private(m.getStatus))
	mux.Handle("PUT /handover/v1/state", m.private(m.putState))
}

func (m *member) getStatus(w http.ResponseWriter, r *http.Request) {
	s := status{Name: m.name, MinMembers: 1, Unit: "blobs", Healthy: true, Twins: true}
	// With one copy of each blob, the data is whole only while every member is up.
	if _, err := m.peers(r.Context()); err != nil {
		s.Healthy, s.Message = false, err.Error()
	}
	// Read together: "draining" and 0 must have been true at the same moment.
	s.State, s.Holds = m.store.summary()
	s.SoleCopies = s.Holds // A store with replicas would count only the blobs that no peer has.
	if copying := m.copying.Load(); s.State == twin && copying != nil {
		s.Of, s.Behind = copying.of, copying.behind.Load()
	}
	_ = json.NewEncoder(w).Encode(s)
}

// putState only records the wish. keepPlacing does the moving.
func (m *member) putState(w http.ResponseWriter, r *http.Request) {
	var wish struct{ State, Of string }
	if err := json.NewDecoder(r.Body).Decode(&wish); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	m.changing.Lock()
	defer m.changing.Unlock()

	var err error
	switch state, holds := m.store.summary(); {
	case wish.State == twin && state != left && state != twin:
		err = errors.New("still a member")
	case wish.State == twin:
		m.copying.Store(&copying{of: wish.Of})
		err = m.store.setState(twin)
	case wish.State == state:
	case wish.State == serving:
		err = m.store.setState(joining) // serving, once it has its share
	case wish.State == draining:
		err = m.store.setState(draining)
	case wish.State != left:
		http.Error(w, "no such state", http.StatusBadRequest)
		return
	case state != draining || holds > 0:
		err = errors.New("not drained")
	default:
		if err = m.announce(r.Context(), left); err == nil {
			err = m.store.setState(left)
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
	}
}
