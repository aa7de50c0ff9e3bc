package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
)

func (m *member) serveClients(mux *http.ServeMux) {
	mux.HandleFunc("POST /blobs", func(w http.ResponseWriter, r *http.Request) {
		blob, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply(w, []byte(blobID(blob)), m.write(r.Context(), blob))
	})
	mux.HandleFunc("GET /blobs/{id}", func(w http.ResponseWriter, r *http.Request) {
		blob, err := m.read(r.Context(), r.PathValue("id"))
		reply(w, blob, err)
	})
}

// write stores a blob on the member with the best claim that will take it.
func (m *member) write(ctx context.Context, blob []byte) error {
	entries, err := m.roster(ctx)
	if err != nil {
		return err
	}
	for _, e := range rank(blobID(blob), entries) {
		if m.send(ctx, e.Address, blob) == nil {
			return nil
		}
	}
	return errors.New("no member takes blobs")
}

// read goes round twice, since a blob may move to a member that has just been asked.
func (m *member) read(ctx context.Context, id string) ([]byte, error) {
	outcome := fs.ErrNotExist
	for range 2 {
		entries, err := m.roster(ctx)
		if err != nil {
			return nil, err
		}
		for _, e := range rank(id, entries) {
			blob, err := m.call(ctx, http.MethodGet, e.Address, "/peer/blobs/"+url.PathEscape(id), nil)
			if err == nil {
				return blob, nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				outcome = err
			}
		}
	}
	return nil, outcome
}
