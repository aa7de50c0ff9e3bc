package main

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"sync/atomic"
)

// copying is a twin's progress. It is not kept on the volume, since Handover repeats whose twin this is.
type copying struct {
	of string
	// behind is nil while that is not known.
	behind atomic.Pointer[int]
}

// copySource fetches the blobs that the source has now. Any that it takes in later come with the next round, or when it drains.
func (m *member) copySource(ctx context.Context) (err error) {
	c := m.copying.Load()
	if c == nil {
		return nil
	}
	defer func() {
		if err != nil {
			c.behind.Store(nil)
		}
	}()
	peers, err := m.peers(ctx)
	if err != nil {
		return err
	}
	source := slices.IndexFunc(peers, func(p peer) bool { return p.Name == c.of })
	if source < 0 {
		return errors.New(c.of + " is no member")
	}
	var ids []string
	if err := m.ask(ctx, peers[source].Address, "/peer/blobs", &ids); err != nil {
		return err
	}
	ids = slices.DeleteFunc(ids, m.store.has)
	for done, id := range ids {
		c.behind.Store(new(len(ids) - done))
		blob, err := m.call(ctx, http.MethodGet, peers[source].Address, "/peer/blobs/"+id, nil)
		if err == nil {
			err = m.store.put(blob, func(state string) bool { return state == twin })
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	c.behind.Store(new(0))
	return nil
}
