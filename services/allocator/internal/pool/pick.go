package pool

import (
	"cmp"
	"math"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// search is one selector of a request.
type search struct {
	*events.AllocationRequest
	selector events.ServerSelector
}

// pick returns the best server for a request, or nil.
func (p *Pool) pick(r *events.AllocationRequest) *server {
	selectors := r.Selectors
	if len(selectors) == 0 {
		selectors = []events.ServerSelector{{}}
	}
	for _, selector := range selectors {
		q := search{r, selector}
		candidates := p.index.shortest(q.terms())
		// The order of the search changes nothing but its length, and the last pick's node usually rules out all others.
		best := q.bestOf(candidates[p.lastPicked], nil)
		for n, servers := range candidates {
			if n != p.lastPicked && (best == nil || !q.rulesOut(n, best.node)) {
				best = q.bestOf(servers, best)
			}
		}
		if best != nil {
			p.lastPicked = best.node
			return best
		}
	}
	return nil
}

// bestOf returns the best match among some servers and the best so far, which may be nil.
func (q search) bestOf(servers []*server, best *server) *server {
	for _, s := range servers {
		if (best == nil || q.compare(s, best) < 0) && !s.fleet.gone && q.matches(s.GameServer) && hasRoom(s.GameServer, q.AllocationRequest) {
			best = s
		}
	}
	return best
}

// terms returns properties that every match has.
func (q search) terms() []term {
	state := cmp.Or(q.selector.State, events.ServerReady)
	terms := append(make([]term, 0, 8), term{state: state})
	if q.Fleet != "" {
		terms = append(terms, term{state, hasLabel, v1alpha1.FleetLabel, q.Fleet})
	}
	for key, value := range q.selector.MatchLabels {
		terms = append(terms, term{state, hasLabel, key, value})
	}
	for name, counter := range q.selector.Counters {
		if counter.MinAvailable > 0 {
			terms = append(terms, term{state, counterHasRoom, name, ""})
		}
	}
	for name, change := range q.Counters {
		if change.Add > 0 && change.Capacity == nil {
			terms = append(terms, term{state, counterHasRoom, name, ""})
		}
	}
	for name, list := range q.selector.Lists {
		if list.MinAvailable > 0 {
			terms = append(terms, term{state, listHasRoom, name, ""})
		}
		if list.Contains != "" {
			terms = append(terms, term{state, listHasValue, name, list.Contains})
		}
	}
	return terms
}

func (q search) matches(s *events.GameServer) bool {
	if q.Fleet != "" && s.Fleet != q.Fleet {
		return false
	}
	for key, want := range q.selector.MatchLabels {
		value, has := s.Labels[key]
		if key == v1alpha1.RevisionLabel {
			value, has = s.Revision, true
		}
		if !has || value != want {
			return false
		}
	}
	for name, want := range q.selector.Counters {
		c, has := s.Counters[name]
		if !has || !within(c.Count, want.MinCount, want.MaxCount) || !within(c.Available(), want.MinAvailable, want.MaxAvailable) {
			return false
		}
	}
	for name, want := range q.selector.Lists {
		l, has := s.Lists[name]
		if !has || !within(l.Available(), want.MinAvailable, want.MaxAvailable) || want.Contains != "" && !slices.Contains(l.Values, want.Contains) {
			return false
		}
	}
	return true
}

func within(n, least, most int64) bool { return n >= least && (most == 0 || n <= most) }

// compare puts the better server first. The node's name comes before the server's, or a burst would scatter over equal nodes.
func (q search) compare(a, b *server) int {
	first, second := q.compareNodes(a.node, b.node), q.comparePriorities(a, b)
	if q.Scheduling == events.Distributed {
		first, second = second, first
	}
	if order := cmp.Or(first, second); order != 0 {
		return order
	}
	if a.node != b.node {
		return cmp.Compare(a.node.name, b.node.name)
	}
	return cmp.Compare(a.Name, b.Name)
}

// rulesOut reports whether every server on a node comes after every server on the best so far.
func (q search) rulesOut(n, best *node) bool {
	order := q.compareNodes(n, best)
	if len(q.Priorities) == 0 {
		return order > 0 || order == 0 && n.name > best.name
	}
	return order > 0 && q.Scheduling != events.Distributed
}

func (q search) compareNodes(a, b *node) int {
	if q.Scheduling == events.Distributed {
		return cmp.Compare(a.allocated, b.allocated)
	}
	return cmp.Or(cmp.Compare(b.allocated, a.allocated), cmp.Compare(b.ready, a.ready))
}

func (q search) comparePriorities(a, b *server) int {
	for _, priority := range q.Priorities {
		if order := cmp.Compare(rank(a, priority), rank(b, priority)); order != 0 {
			return order
		}
	}
	return 0
}

func rank(s *server, priority events.Priority) int64 {
	var room int64
	if counter, has := s.Counters[priority.Counter]; has && priority.Counter != "" {
		room = counter.Available()
	} else if list, has := s.Lists[priority.List]; has && priority.List != "" {
		room = list.Available()
	} else {
		return math.MaxInt64
	}
	if priority.Descending {
		return -room
	}
	return room
}
