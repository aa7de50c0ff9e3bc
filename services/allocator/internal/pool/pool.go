// Package pool decides everything about one namespace's game servers: who gets which, what a
// game may do to its own, and which to make and remove. It does no I/O and reads no clock.
//
// Its caller tells it the time and what Kubernetes reports, puts requests to it, and then takes its
// [Pool.Changes]. Until those are in the ledger, no answer may be sent and no pod touched (rule
// NeverTwice). If they cannot be written, the pool is thrown away and made again from the ledger.
package pool

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
)

// Config holds what a pool does not decide.
type Config struct {
	Ports PortRange
	// RepackAfter is how long a fleet waits before it first moves stray servers. With 0 it never does.
	RepackAfter time.Duration
	// Random returns a number from 0 to n-1, for names and ports.
	Random func(n int) int
	// Receipt returns the change that the ledger holds for a request's id.
	Receipt func(id string) (events.ServerChange, bool)
}

// Pool is not safe for concurrent use.
type Pool struct {
	config Config
	now    time.Time

	servers map[string]*server
	nodes   map[string]*node
	fleets  map[string]*fleet
	index   index
	ports   portUse
	holds   holds
	// lastPicked is where the next search starts.
	lastPicked *node

	changes  []events.ServerChange
	receipts map[string]events.ServerChange // of those changes
}

// server is a record of the ledger, with what is known beside it.
type server struct {
	// GameServer is shared with the ledger and with answers, so it is replaced and never changed.
	*events.GameServer
	// pod is nil while there is no fact, which does not prove that there is no pod.
	pod *corev1.Pod

	// Where it is counted at the moment.
	fleet *fleet
	node  *node
	terms []term
	// offered and stranded are worked out as it is filed, which spares each pass over its fleet a look at every pod.
	offered, stranded bool
}

// New returns a pool with the servers of a ledger. It offers none until it is told of its pod and its node.
func New(config Config, servers map[string]*events.GameServer, now time.Time) *Pool {
	p := &Pool{
		config: config, now: now, servers: map[string]*server{}, nodes: map[string]*node{}, fleets: map[string]*fleet{},
		index: index{}, ports: newPortUse(config.Ports, config.Random), receipts: map[string]events.ServerChange{},
	}
	for _, record := range servers {
		p.insert(record)
	}
	return p
}

// Advance sets the time, by the caller's own clock (rule NoForeignClocks).
func (p *Pool) Advance(now time.Time) { p.now = now }

// Changes returns what was decided since the last call, in order.
func (p *Pool) Changes() []events.ServerChange {
	changes := p.changes
	p.changes = nil
	clear(p.receipts)
	return changes
}

// Tend does what is due: it ends reservations and leases, and sizes the fleets that have changed.
// It returns those fleets' reports, and when it wants to be called again at the latest.
func (p *Pool) Tend() (reports []Report, next time.Time) {
	p.endHolds()
	next = p.holds.next
	for name, f := range p.fleets {
		if !f.due.IsZero() && !f.due.After(p.now) {
			reports = append(reports, p.tend(f))
		}
		if f.gone && len(f.servers) == 0 && f.due.IsZero() {
			delete(p.fleets, name)
		}
		next = earliest(next, f.due)
	}
	return reports, next
}

func (p *Pool) insert(record *events.GameServer) *server {
	s := &server{GameServer: record, fleet: p.fleet(record.Fleet)}
	p.servers[s.Name], s.fleet.servers[s.Name] = s, s
	p.ports.count(s.Ports, +1)
	p.holds.restart(s, p.now)
	p.file(s)
	return s
}

// add brings a server into the ledger.
func (p *Pool) add(record *events.GameServer, cause events.Cause) *server {
	p.changes = append(p.changes, events.ServerChange{Cause: cause, Server: record})
	return p.insert(record)
}

// change replaces a server's record with an edited copy. The edit must replace any map or slice that it changes.
func (p *Pool) change(s *server, cause events.Cause, edit func(*events.GameServer)) {
	before, after := s.GameServer, *s.GameServer
	edit(&after)
	p.unfile(s)
	s.GameServer = &after
	p.file(s)
	p.changes = append(p.changes, events.ServerChange{Cause: cause, Server: s.GameServer})
	if after.HoldSeconds != before.HoldSeconds {
		p.holds.restart(s, p.now)
	}
	s.fleet.witness(before, s, cause, p.now)
}

func (p *Pool) setState(s *server, cause events.Cause, state events.ServerState) {
	p.change(s, cause, func(g *events.GameServer) { g.State, g.HoldSeconds, g.Presumed, g.Unvouched = state, 0, false, false })
}

// retire ends a server that has no session. It is the only way in which the pool takes one away (rule SessionsFinish).
func (p *Pool) retire(s *server, cause events.Cause) bool {
	if s.State.Held() {
		return false
	}
	if !s.State.Ended() {
		p.setState(s, cause, events.ServerShutdown)
	}
	return true
}

func (p *Pool) remove(s *server) {
	p.unfile(s)
	p.ports.count(s.Ports, -1)
	p.holds.drop(s)
	delete(p.servers, s.Name)
	delete(s.fleet.servers, s.Name)
	delete(s.fleet.probation, s)
	s.GameServer = &events.GameServer{Name: s.Name, UID: s.UID, Fleet: s.Fleet, State: events.ServerShutdown, Allocations: s.Allocations}
	p.changes = append(p.changes, events.ServerChange{Cause: events.CauseGone, Server: s.GameServer})
}

// file counts a server on its node, and offers it if it can be allocated. unfile undoes that.
// Whatever changes a server, its pod or its node goes between the two.
func (p *Pool) file(s *server) {
	if s.Node != "" && !s.State.Ended() {
		s.node = p.node(s.Node)
		s.node.count(s, +1)
	}
	s.stranded = s.isStranded()
	if s.offered = s.mayBeOffered(); s.offered {
		p.index.add(s)
	}
	s.fleet.changed(p.now)
}

func (p *Pool) unfile(s *server) {
	p.index.remove(s)
	s.offered = false
	if s.node != nil {
		s.node.count(s, -1)
		s.node = nil
	}
	s.fleet.changed(p.now)
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
