package jetstream

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// view is what all servers said in one look.
type view struct {
	// servers are the pods and the members of the meta group, by name.
	servers map[string]*server
	// leader leads the meta group. It is nil if there is none, or it did not answer.
	leader *server
	// members are the servers in the meta group. Like streams and groups, they are sorted.
	members []*server
	streams []*stream
	// groups are those of the streams and the consumers.
	groups []*group
}

type server struct {
	name, id string
	member   bool
	// idle is its pod's [driver.Pod.Idle].
	idle bool
	// silent is how long the meta leader has not heard from it, or 0 if it never has.
	silent time.Duration
	// excused means that it may be down or behind without making the view unhealthy.
	excused bool
	conn    *nats.Conn
	// err is why it did not answer. Then info and jsz mean nothing.
	err  error
	info serverInfo
	jsz
}

// running reports whether the server answered, and has JetStream on.
func (s *server) running() bool { return s.err == nil && !s.Disabled && s.Meta != nil }

func (s *server) cordoned() bool { return s.hasTag(cordonTag) }

func (s *server) hasTag(tag string) bool { return slices.Contains(s.info.Tags, strings.ToLower(tag)) }

// metaPeers returns the meta group as this server knows it.
func (s *server) metaPeers() []peerInfo {
	peers := slices.Clone(s.Meta.Replicas)
	if s.Meta.Leader == s.name {
		peers = append(peers, peerInfo{Name: s.name, Peer: s.Meta.Peer})
	} else if s.Meta.Leader != "" && len(peers) < s.Meta.Size {
		peers = append(peers, peerInfo{Name: s.name})
	}
	return peers
}

// group is the copies of a stream or a consumer, put together from the reports of its holders.
type group struct {
	// title is as in "stream ACCOUNT/ORDERS".
	title    string
	isStream bool
	replicas int
	// inMemory means that no restart keeps a copy, and disposable that its client then makes it anew.
	inMemory, disposable bool
	// ephemeral means a consumer with no durable name.
	ephemeral bool
	// leader is empty unless a holder says that it leads.
	leader string
	// peers have a copy by the leader's word, and behind are those that lag.
	peers, behind []string
	// holders are those that have a copy by their own word, each with its last sequence if it is a stream's.
	holders map[string]uint64
	// named is every server that any report mentions.
	named map[string]bool
	// move is set while the group is changing its peers.
	move *desiredInfo
}

type stream struct {
	*group
	account string
	// streamDetail is the leader's, if there is one.
	streamDetail
}

// add takes in a holder's report, and says whether it is the best so far.
func (g *group) add(holder string, report clusterInfo, replicas int, lastSeq uint64) bool {
	g.holders[holder] = lastSeq
	peers := append(names(report.Replicas), holder)
	for _, name := range append(peers, report.Leader) {
		g.named[name] = true
	}
	leads := report.Leader == holder
	if report.Desired != nil {
		for _, peer := range report.Desired.Replicas {
			g.named[peer.Name] = true
		}
		if g.move == nil || leads {
			g.move = report.Desired
		}
	}
	// A holder whose Raft node has not started yet takes itself for the leader of a group of one.
	if best := g.peers == nil || leads && (g.leader == "" || len(peers) > len(g.peers)); !best {
		return false
	}
	slices.Sort(peers)
	g.replicas, g.peers, g.behind = replicas, slices.Compact(peers), nil
	if leads {
		g.leader = holder
		for _, peer := range report.Replicas {
			if !peer.Current || peer.Offline {
				g.behind = append(g.behind, peer.Name)
			}
		}
	}
	return true
}

// destination is the peers that the group has once it has stopped moving.
func (g *group) destination() []string {
	if g.move != nil && len(g.move.Replicas) > 0 {
		return names(g.move.Replicas)
	}
	return g.peers
}

func names(peers []peerInfo) []string {
	list := make([]string, len(peers))
	for i, peer := range peers {
		list[i] = peer.Name
	}
	return list
}

// assemble derives the rest of the view from its servers.
func (v *view) assemble() {
	groups, streams := map[string]*group{}, map[string]*stream{}
	groupOf := func(title string) *group {
		if groups[title] == nil {
			groups[title] = &group{title: title, holders: map[string]uint64{}, named: map[string]bool{}}
		}
		return groups[title]
	}
	for _, s := range sorted(v.servers) {
		if !s.member {
			continue
		}
		v.members = append(v.members, s)
		if !s.running() {
			continue
		}
		if s.Meta.Leader == s.name {
			v.leader = s
		}
		for _, account := range s.Accounts {
			for _, detail := range account.Streams {
				g := groupOf(fmt.Sprintf("stream %s/%s", account.ID, detail.Name))
				g.isStream, g.inMemory = true, detail.Config.Storage == "memory"
				if g.add(s.name, detail.Cluster, detail.Config.Replicas, detail.State.LastSeq) {
					streams[g.title] = &stream{group: g, account: account.ID, streamDetail: detail}
				}
				for _, consumer := range detail.Consumers {
					c := groupOf(fmt.Sprintf("consumer %s/%s/%s", account.ID, detail.Name, consumer.Name))
					c.inMemory = g.inMemory || consumer.Config.InMemory
					c.ephemeral = consumer.Config.Durable == ""
					c.disposable = c.inMemory && c.ephemeral
					c.add(s.name, consumer.Cluster, consumer.replicas(detail.Config), 0)
				}
			}
		}
	}
	v.groups, v.streams = sorted(groups), sorted(streams)
}

func sorted[T any](byName map[string]T) []T {
	list := make([]T, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list = append(list, byName[name])
	}
	return list
}

// member returns the server of that name if it is in the meta group, or else nil.
func (v *view) member(name string) *server {
	if s := v.servers[name]; s != nil && s.member {
		return s
	}
	return nil
}

// isDown reports whether the named server is in the meta group, and does not run.
func (v *view) isDown(name string) bool { return v.member(name) != nil && !v.member(name).running() }

// live returns the members that run.
func (v *view) live() []*server {
	return slices.DeleteFunc(slices.Clone(v.members), func(s *server) bool { return !s.running() })
}

// holds counts the streams that name the server, or that it says it has, whichever is more.
func (v *view) holds(name string) int64 {
	count := 0
	for _, st := range v.streams {
		if st.named[name] {
			count++
		}
	}
	if s := v.servers[name]; s != nil && s.err == nil {
		count = max(count, s.Streams)
	}
	return int64(count)
}

// creditProgress stops counting a replica as behind if it was current in the
// earlier view, or has since stored all that its stream's leader had then.
func (v *view) creditProgress(earlier *view) {
	before := map[string]*group{}
	for _, g := range earlier.groups {
		before[g.title] = g
	}
	for _, g := range v.groups {
		if was := before[g.title]; was != nil && slices.Equal(was.peers, g.peers) {
			goal := was.holders[was.leader]
			g.behind = slices.DeleteFunc(g.behind, func(peer string) bool {
				return !slices.Contains(was.behind, peer) || goal > 0 && g.holders[peer] >= goal
			})
		}
	}
}
