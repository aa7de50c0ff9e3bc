package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/shared/partitions/participant"
	"github.com/handover-dev/handover/shared/partitions/spectator"
)

const journalSuffix = ".journal"

type member struct {
	name, address, dir string
	started            time.Time
	client             *http.Client
	participant        *participant.Participant
	routes             atomic.Pointer[spectator.Spectator]
	requests           atomic.Int64

	mu     sync.Mutex
	shards map[partitions.Partition]*shard
}

// shard is this member's replica of a partition.
type shard struct {
	mu sync.Mutex
	*journal
	state partitions.State
	// epoch is the latest that it was told of. Writes of an earlier one are refused.
	epoch uint64
	// standbys are the addresses, by name, of those that a leader waits for. count numbers its writes.
	standbys map[string]string
	count    uint64
	// unconfirmed has the keys whose latest value a leader does not know all standbys to have.
	unconfirmed map[string]bool
}

func openMember(name, address, dir string) (*member, error) {
	m := &member{name: name, address: address, dir: dir, started: time.Now(), shards: map[partitions.Partition]*shard{}, client: &http.Client{
		Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute},
	}}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		var p partitions.Partition
		if name, ours := strings.CutSuffix(file.Name(), journalSuffix); ours && p.UnmarshalText([]byte(strings.Replace(name, ".", "/", 1))) == nil {
			if _, err := m.open(p); err != nil {
				return nil, err
			}
		}
	}
	return m, err
}

// open returns a shard, and makes it if there is none.
func (m *member) open(p partitions.Partition) (*shard, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.shards[p] == nil {
		j, err := openJournal(filepath.Join(m.dir, fmt.Sprintf("%s.%d%s", p.Resource, p.Number, journalSuffix)))
		if err != nil {
			return nil, err
		}
		m.shards[p] = &shard{journal: j, state: partitions.Offline, epoch: j.finished}
	}
	return m.shards[p], nil
}

func (m *member) shard(p partitions.Partition) *shard {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.shards[p]
}

func (m *member) all() map[partitions.Partition]*shard {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.shards)
}
