package main

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
)

type member struct {
	name, id, address, seed, token string
	store                          *store
	client                         *http.Client

	// changing keeps the state and the roster's entry for this member in step.
	changing sync.Mutex
	// supplied are the members that were sent all their blobs in the last round of placing.
	supplied atomic.Pointer[[]entry]
	// copying is set once this member has been told whose twin it is.
	copying atomic.Pointer[copying]
}

// entry is a member on the roster. During a swap, two have the same id.
type entry struct{ ID, Address string }

// peer is what one member tells another about itself.
type peer struct {
	entry
	Name     string
	State    string
	Supplied []entry
}

func (m *member) servePeers(mux *http.ServeMux) {
	mux.Handle("GET /peer", m.private(func(w http.ResponseWriter, _ *http.Request) {
		self := peer{entry: entry{m.id, m.address}, Name: m.name}
		self.State, _ = m.store.summary()
		if supplied := m.supplied.Load(); supplied != nil {
			self.Supplied = *supplied
		}
		_ = json.NewEncoder(w).Encode(self)
	}))
	mux.Handle("POST /peer/blobs", m.private(func(w http.ResponseWriter, r *http.Request) {
		blob, err := io.ReadAll(r.Body)
		if err == nil {
			err = m.store.put(blob, takesBlobs)
		}
		reply(w, nil, err)
	}))
	mux.Handle("GET /peer/blobs", m.private(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(m.store.held())
	}))
	mux.Handle("GET /peer/blobs/{id}", m.private(func(w http.ResponseWriter, r *http.Request) {
		blob, err := m.store.get(r.PathValue("id"))
		reply(w, blob, err)
	}))

	// The roster is a folder on the seed, with an empty file for each member, named id@address.
	file := func(r *http.Request) string { return m.store.path("roster", filepath.Base(r.PathValue("entry"))) }
	mux.Handle("PUT /peer/roster/{entry}", m.private(func(w http.ResponseWriter, r *http.Request) {
		reply(w, nil, os.WriteFile(file(r), nil, 0o600))
	}))
	mux.Handle("DELETE /peer/roster/{entry}", m.private(func(w http.ResponseWriter, r *http.Request) {
		if err := os.Remove(file(r)); !errors.Is(err, fs.ErrNotExist) {
			reply(w, nil, err)
		}
	}))
	mux.Handle("GET /peer/roster", m.private(func(w http.ResponseWriter, _ *http.Request) {
		names, err := m.store.list("roster")
		entries := make([]entry, len(names))
		for i, name := range names {
			entries[i].ID, entries[i].Address, _ = strings.Cut(name, "@")
		}
		body, _ := json.Marshal(entries)
		reply(w, body, err)
	}))
}

// private lets in only those who have the token: Handover, and the other members.
func (m *member) private(handle http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+m.token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		handle(w, r)
	})
}

func reply(w http.ResponseWriter, body []byte, err error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		http.Error(w, "not found", http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		_, _ = w.Write(body)
	}
}

// announce puts this member on the roster or takes it off. Nobody counts on a twin.
func (m *member) announce(ctx context.Context, state string) error {
	method := http.MethodPut
	if state == left || state == twin {
		method = http.MethodDelete
	}
	_, err := m.call(ctx, method, m.seed, "/peer/roster/"+m.id+"@"+m.address, nil)
	return err
}

func (m *member) roster(ctx context.Context) (entries []entry, err error) {
	err = m.ask(ctx, m.seed, "/peer/roster", &entries)
	return entries, err
}

// peers asks everyone on the roster, this member included, and fails if anyone is silent.
func (m *member) peers(ctx context.Context) ([]peer, error) {
	entries, err := m.roster(ctx)
	if err != nil {
		return nil, err
	}
	peers := make([]peer, len(entries))
	for i, e := range entries {
		if err := m.ask(ctx, e.Address, "/peer", &peers[i]); err != nil {
			return nil, err
		}
	}
	return peers, nil
}

func (m *member) ask(ctx context.Context, address, path string, answer any) error {
	body, err := m.call(ctx, http.MethodGet, address, path, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}

func (m *member) send(ctx context.Context, address string, blob []byte) error {
	_, err := m.call(ctx, http.MethodPost, address, "/peer/blobs", blob)
	return err
}

func (m *member) call(ctx context.Context, method, address, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+m.token)
	response, err := m.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch body, err := io.ReadAll(response.Body); response.StatusCode {
	case http.StatusOK:
		return body, err
	case http.StatusNotFound:
		return nil, fs.ErrNotExist
	default:
		return nil, fmt.Errorf("%s %s%s: %s", method, address, path, response.Status)
	}
}
