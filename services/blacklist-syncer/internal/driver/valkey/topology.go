package valkey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/handover-dev/handover/services/internal/driver"
)

// maxLag is how many bytes a replica may be behind and still count as a copy.
// It cannot be zero: under load, no two servers are read at the same offset.
const maxLag = 4 << 20

// topology is the cluster at one moment, as near as asking each pod can get to one.
type topology struct {
	// members are the servers of the cluster, by ordinal.
	members []*server
	// outsiders are servers that no member knows: new, or forgotten.
	outsiders []*server
	// silent are the pods that did not answer.
	silent []silentPod
	// strangers are nodes that a member knows, and that no pod answers for.
	strangers []node
	// shards has one entry for each primary, with or without slots.
	shards []*shard
}

type silentPod struct {
	driver.Pod
	cause error
}

// shard is a primary and the servers that follow it.
type shard struct {
	primary  *server
	replicas []*server
}

func (d *valkeyDriver) observe(ctx context.Context) (*topology, error) {
	answers, errs := make([]*server, len(d.conns)), make([]error, len(d.conns))
	var wg sync.WaitGroup
	for i, c := range d.conns {
		wg.Go(func() { answers[i], errs[i] = c.inspect(ctx) })
	}
	wg.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	var servers []*server
	var silent []silentPod
	for i, err := range errs {
		switch {
		case driver.IsFault(err) && !d.conns[i].pod.Idle: // An idle pod's fault must not stop the rest.
			return nil, err
		case err != nil:
			silent = append(silent, silentPod{d.conns[i].pod, err})
		default:
			servers = append(servers, answers[i])
		}
	}
	switch {
	case len(servers) > 0:
		return newTopology(servers, silent), nil
	case len(silent) > 0:
		return nil, fmt.Errorf("no pod answers: %w", silent[0].cause)
	}
	return nil, errors.New("there are no pods")
}

func newTopology(servers []*server, silent []silentPod) *topology {
	t := &topology{silent: silent}
	known := knownFrom(anchor(servers), servers)
	for _, s := range servers {
		if known[s.id] {
			t.members = append(t.members, s)
		} else {
			t.outsiders = append(t.outsiders, s)
		}
	}
	for _, s := range t.members {
		for _, n := range s.peers {
			if !n.handshake && t.byID(n.id) == nil {
				t.addStranger(n)
			}
		}
		if !s.replica {
			t.shards = append(t.shards, &shard{primary: s})
		}
	}
	for _, s := range t.members {
		if sh := t.shardOf(s); sh != nil && s.replica {
			sh.replicas = append(sh.replicas, s)
		}
	}
	return t
}

// anchor picks a server that is surely in the cluster: the owner of slots that most others know.
// Whom a server knows proves nothing, since an old nodes.conf remembers a cluster that has forgotten it.
func anchor(servers []*server) *server {
	standing := func(s *server) int {
		knownBy := count(servers, func(other *server) bool { return other.knows(s.id) })
		if len(s.slots) > 0 {
			return knownBy + len(servers)
		}
		return knownBy
	}
	return slices.MaxFunc(servers, func(a, b *server) int { return standing(a) - standing(b) })
}

// knownFrom returns the ids of start, of the servers that it knows, of those that they know, and so on.
func knownFrom(start *server, servers []*server) map[string]bool {
	known := map[string]bool{start.id: true}
	for queue := []*server{start}; len(queue) > 0; queue = queue[1:] {
		for _, s := range servers {
			if !known[s.id] && queue[0].knows(s.id) {
				known[s.id] = true
				queue = append(queue, s)
			}
		}
	}
	return known
}

// addStranger keeps one line for each stranger: one in which it holds data, if any member says so.
func (t *topology) addStranger(n node) {
	switch i := slices.IndexFunc(t.strangers, func(other node) bool { return other.id == n.id }); {
	case i < 0:
		t.strangers = append(t.strangers, n)
	case n.holdsData():
		t.strangers[i] = n
	}
}

func (n node) holdsData() bool { return n.replica || len(n.slots) > 0 }

// without returns the topology as it would be if the cluster did not list some strangers.
func (t *topology) without(excused func(node) bool) *topology {
	rest := *t
	rest.strangers = slices.DeleteFunc(slices.Clone(t.strangers), excused)
	return &rest
}

// lost reports whether some member has given up on reaching the node.
func (t *topology) lost(id string) bool {
	return slices.ContainsFunc(t.members, func(s *server) bool {
		seen, _ := s.peer(id)
		return seen.failing || seen.displaced
	})
}

// missed returns the silent pods that are not idle.
func (t *topology) missed() []silentPod {
	return filter(t.silent, func(p silentPod) bool { return !p.Idle })
}

func (t *topology) byID(id string) *server {
	return find(t.members, func(s *server) bool { return s.id == id })
}

func (t *topology) servers() []*server { return slices.Concat(t.members, t.outsiders) }

// byName returns the server in that pod, member or not, if it answered.
func (t *topology) byName(pod string) *server {
	return find(t.servers(), func(s *server) bool { return s.name() == pod })
}

// shardOf follows a chain of replicas, such as a failover leaves for a moment, up to its primary.
// It returns nil if the chain leads to no member.
func (t *topology) shardOf(s *server) *shard {
	for hops := 0; s != nil && s.replica && hops < len(t.members); hops++ {
		s = t.byID(s.follows)
	}
	return find(t.shards, func(sh *shard) bool { return sh.primary == s })
}

// serving returns the shards that own slots.
func (t *topology) serving() []*shard { return filter(t.shards, (*shard).serves) }

// holds counts the slots of which the server has a copy.
func (t *topology) holds(s *server) int64 {
	if sh := t.shardOf(s); sh != nil {
		return int64(sh.primary.slots.count())
	}
	return int64(s.slots.count())
}

func (sh *shard) serves() bool { return len(sh.primary.slots) > 0 }

func (sh *shard) size() int { return 1 + len(sh.replicas) }

// regulars counts the servers that are not idle. They alone make the cluster's shape.
func (sh *shard) regulars() int { return count(sh.servers(), (*server).regular) }

func (sh *shard) servers() []*server { return append([]*server{sh.primary}, sh.replicas...) }

// inSync reports whether s is the primary, or a replica that has caught up with it.
func (sh *shard) inSync(s *server) bool {
	p := sh.primary
	return s == p || s.follows == p.id && s.linkUp && s.history == p.history && p.offset-s.offset <= maxLag
}

func (sh *shard) copies() int { return count(sh.servers(), sh.inSync) }
