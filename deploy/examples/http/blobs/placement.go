package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"slices"
	"time"
)

func takesBlobs(state string) bool { return state == joining || state == serving }

// takers returns the peers that accept blobs.
func takers(peers []peer) (entries []entry) {
	for _, p := range peers {
		if takesBlobs(p.State) {
			entries = append(entries, p.entry)
		}
	}
	return entries
}

// rank orders members by their claim on a blob. This is rendezvous hashing:
// when a member comes or goes, only its own share moves, and a twin inherits the share with the logical id.
func rank(id string, entries []entry) []entry {
	weight := func(e entry) string { return blobID([]byte(e.ID + id)) }
	return slices.SortedFunc(slices.Values(entries), func(a, b entry) int { return cmp.Compare(weight(a), weight(b)) })
}

func (m *member) keepPlacing(ctx context.Context) {
	for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
		if err := m.place(ctx); err != nil {
			log.Print(err)
		}
	}
}

// checkIn tells the seed of this member. A new one whose logical id is taken stays out, until it is told what to do.
func (m *member) checkIn(ctx context.Context) (state string, err error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	state, _ = m.store.summary()
	if m.store.isFresh() {
		entries, err := m.roster(ctx)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(entries, func(e entry) bool { return e.ID == m.id && e.Address != m.address }) {
			state = left
		}
		if err := m.store.setState(state); err != nil {
			return "", err
		}
	}
	return state, m.announce(ctx, state)
}

// place sends each blob to the member with the best claim. That both drains this member and fills new ones.
func (m *member) place(ctx context.Context) error {
	state, err := m.checkIn(ctx)
	if err != nil || state == left {
		return err
	} else if state == twin {
		return m.copySource(ctx)
	}
	peers, err := m.peers(ctx)
	if err != nil {
		return err
	}
	homes := takers(peers)
	if len(homes) == 0 {
		return errors.New("no member takes blobs")
	}
	for _, id := range m.store.held() {
		if home := rank(id, homes)[0]; home.ID != m.id || !takesBlobs(state) {
			if err := m.store.handOver(id, func(blob []byte) error { return m.send(ctx, home.Address, blob) }); err != nil {
				return err
			}
		}
	}
	m.supplied.Store(&homes)

	m.changing.Lock()
	defer m.changing.Unlock()
	owed := slices.ContainsFunc(peers, func(p peer) bool { return !slices.Contains(p.Supplied, entry{m.id, m.address}) })
	if state, _ := m.store.summary(); state == joining && !owed {
		return m.store.setState(serving)
	}
	return nil
}
