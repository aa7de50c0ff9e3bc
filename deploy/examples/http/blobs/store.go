package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const maxBlob = 1 << 20

var errRefused = errors.New("this member does not take that blob now")

// store is one member's volume: its blobs, its state and, on the seed, the roster.
// One lock covers the blobs and the state, so no blob arrives once the state is draining.
type store struct {
	dir string

	mu    sync.Mutex
	state string
	// fresh means that the volume has no state yet.
	fresh bool
	ids   map[string]bool
	// sending is the blob on its way out. If we took it back meanwhile, both sides would delete it.
	sending string
}

func openStore(dir string) (*store, error) {
	s := &store{dir: dir, state: joining, ids: map[string]bool{}}
	if err := errors.Join(os.MkdirAll(s.path("blobs"), 0o700), os.MkdirAll(s.path("roster"), 0o700)); err != nil {
		return nil, err
	}
	if state, err := os.ReadFile(s.path("state")); err == nil {
		s.state = string(state)
	} else if s.fresh = errors.Is(err, fs.ErrNotExist); !s.fresh {
		return nil, err
	}
	ids, err := s.list("blobs")
	for _, id := range ids {
		s.ids[id] = true
	}
	return s, err
}

func blobID(blob []byte) string {
	sum := sha256.Sum256(blob)
	return hex.EncodeToString(sum[:])
}

func (s *store) summary() (state string, holds int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state, len(s.ids)
}

func (s *store) setState(state string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.write(s.path("state"), []byte(state)); err != nil {
		return err
	}
	s.state, s.fresh = state, false
	return nil
}

func (s *store) isFresh() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fresh
}

// put stores a blob, if the state allows it.
func (s *store) put(blob []byte, allowed func(state string) bool) error {
	id := blobID(blob)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !allowed(s.state) || id == s.sending {
		return errRefused
	}
	if err := s.write(s.path("blobs", id), blob); err != nil {
		return err
	}
	s.ids[id] = true
	return nil
}

func (s *store) get(id string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ids[id] {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(s.path("blobs", id))
}

func (s *store) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ids[id]
}

func (s *store) held() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.ids))
}

// handOver deletes a blob once send has stored it elsewhere. Calls must not overlap.
func (s *store) handOver(id string, send func(blob []byte) error) error {
	s.mu.Lock()
	s.sending = id
	s.mu.Unlock()

	blob, err := s.get(id)
	if err == nil {
		err = send(blob)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending = ""
	if err == nil {
		err = os.Remove(s.path("blobs", id))
	}
	if err == nil {
		delete(s.ids, id)
	}
	return err
}

func (s *store) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

func (s *store) list(folder string) (names []string, err error) {
	entries, err := os.ReadDir(s.path(folder))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// write replaces a file whole or not at all, and returns once that is on disk.
func (s *store) write(path string, content []byte) error {
	file, err := os.CreateTemp(s.dir, "incoming")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
