package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// entry is a write or, with no key, a note that a transition was finished in an epoch.
type entry struct {
	Key   string `json:"key,omitempty"`
	Value []byte `json:"value,omitempty"`
	Epoch uint64 `json:"epoch"`
	// Count numbers the writes that a leader takes.
	Count uint64 `json:"count,omitempty"`
}

func (e entry) after(other entry) bool {
	return cmp.Or(cmp.Compare(e.Epoch, other.Epoch), cmp.Compare(e.Count, other.Count)) > 0
}

// journal is one partition's data: a file that only grows, and the latest value of each key.
type journal struct {
	file     *os.File
	size     int64
	latest   map[string]entry
	finished uint64
}

func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	j := &journal{file: file, latest: map[string]entry{}}
	content, err := os.ReadFile(path)
	// A last line that a crash cut short was never acknowledged.
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s is damaged at byte %d: %w", path, j.size, err)
		}
		j.apply(e)
		j.size += int64(len(line))
	}
	return j, errors.Join(err, file.Truncate(j.size), syncFolder(filepath.Dir(path)))
}

// add stores the entries that are news, and returns when they are on disk.
func (j *journal) add(entries ...entry) error {
	var lines bytes.Buffer
	for _, e := range entries {
		if e.Key == "" && e.Epoch > j.finished || e.Key != "" && e.after(j.latest[e.Key]) {
			_ = json.NewEncoder(&lines).Encode(e) // An entry always encodes.
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	_, err := j.file.WriteAt(lines.Bytes(), j.size)
	if err := cmp.Or(err, j.file.Sync()); err != nil {
		return errors.Join(err, j.file.Truncate(j.size))
	}
	j.size += int64(lines.Len())
	for _, e := range entries {
		j.apply(e)
	}
	return nil
}

func (j *journal) apply(e entry) {
	if e.Key == "" {
		j.finished = max(j.finished, e.Epoch)
	} else if e.after(j.latest[e.Key]) {
		j.latest[e.Key] = e
	}
}

func (j *journal) remove() error {
	_ = j.file.Close() // It is about to go.
	if err := os.Remove(j.file.Name()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
