package jetstream

import (
	"cmp"
	"slices"
	"strings"
)

// placement follows selectPeerGroup in nats-server, to tell beforehand whether
// and where the meta leader will find room for a copy. It needs a complete view.
type placement struct {
	*view
	loads map[string]*load
}

// load is what the leader weighs a server by.
type load struct {
	freeMemory, freeDisk int64
	streams              int
	// replicated counts its streams and consumers that have more than one copy.
	replicated int
}

func (l *load) free(st *stream) *int64 {
	if st.Config.Storage == "memory" {
		return &l.freeMemory
	}
	return &l.freeDisk
}

func newPlacement(v *view) placement {
	p := placement{view: v, loads: map[string]*load{}}
	for _, s := range v.members {
		l := &load{
			freeMemory: s.Config.MaxMemory - int64(max(s.Memory, s.ReservedMemory)),
			freeDisk:   s.Config.MaxStorage - int64(max(s.Storage, s.ReservedStorage)),
			streams:    s.Streams,
		}
		for _, g := range v.groups {
			if g.replicas > 1 && slices.Contains(g.peers, s.name) {
				l.replicated++
			}
		}
		p.loads[s.name] = l
	}
	return p
}

// size is the room that a copy of the stream takes.
func (st *stream) size() int64 { return max(st.Config.MaxBytes, st.State.Bytes) }

// obstacle says why the leader would not put a copy of the stream on s, beside those kept.
func (p placement) obstacle(st *stream, kept []string, s *server) string {
	if !s.running() {
		return "is down"
	}
	if home := slices.IndexFunc(p.members, func(peer *server) bool { return peer.running() && slices.Contains(st.peers, peer.name) }); home >= 0 &&
		p.members[home].info.Cluster != s.info.Cluster {
		return "is in another cluster"
	}
	if s.cordoned() {
		return "has the tag " + cordonTag
	}
	unique := p.leader.Config.UniqueTag
	for _, tag := range st.Config.Placement.Tags {
		tag, forbidden := strings.CutPrefix(tag, "!")
		switch {
		case forbidden && s.hasTag(tag):
			return "has the tag " + tag
		case !forbidden && !s.hasTag(tag):
			return "lacks the tag " + tag
		case strings.HasPrefix(tag, unique):
			unique = "" // A stream that picks its zone need not span several.
		}
	}
	if unique != "" {
		zone := s.tagWithPrefix(unique)
		if zone == "" {
			return "lacks the unique tag " + unique
		}
		for _, name := range kept {
			if peer := p.member(name); peer != nil && peer.tagWithPrefix(unique) == zone {
				return "shares the unique tag " + zone + " with " + name
			}
		}
	}
	if st.Config.MaxBytes > *p.loads[s.name].free(st) {
		return noRoom
	}
	return ""
}

const noRoom = "has too little room"

func (s *server) tagWithPrefix(prefix string) string {
	for _, tag := range s.info.Tags {
		if strings.HasPrefix(tag, prefix) {
			return tag
		}
	}
	return ""
}

// fits reports whether there is room for what the stream holds. The leader only minds max_bytes.
func (p placement) fits(st *stream, s *server) bool { return st.size() <= *p.loads[s.name].free(st) }

// prefer is negative if the leader would rather put the stream on a than on b, and zero if chance decides.
func (p placement) prefer(st *stream, a, b *server) int {
	x, y := p.loads[a.name], p.loads[b.name]
	if st.replicas > 1 && x.replicated != y.replicated {
		return cmp.Compare(x.replicated, y.replicated)
	}
	return cmp.Or(cmp.Compare(*y.free(st), *x.free(st)), cmp.Compare(x.streams, y.streams))
}

// candidates returns the servers that could take a new copy beside those kept, the leader's favourite first.
func (p placement) candidates(st *stream, kept []string) []*server {
	var candidates []*server
	for _, s := range p.members {
		if !slices.Contains(kept, s.name) && p.obstacle(st, kept, s) == "" {
			candidates = append(candidates, s)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *server) int { return p.prefer(st, a, b) })
	return candidates
}

// refreshReports has the servers tell the leader their tags and free space, its knowledge of which can be ten seconds old.
func (v *view) refreshReports() error { return v.leader.conn.Publish(subjectReport, nil) }
