package control

import (
	"maps"
	"slices"
	"time"

	"github.com/handover-dev/handover/shared/partitions"
)

// process is a member that keeps the protocol's rules, and no more than those.
type process struct {
	name string
	// session is empty while it does not run.
	session string
	frozen  bool
	// stalled is a state that it never reaches; failing has the partitions whose transitions fail.
	stalled partitions.State
	failing map[partitions.Partition]bool
	lag     int64

	copies   map[partitions.Partition]*dataCopy
	revision uint64
	probe    string
	sent     []time.Time
	expiry   time.Time
	// raised counts its transitions to an active state.
	raised int
}

type dataCopy struct {
	partitions.Replica
	writes   map[int]bool
	wanted   partitions.Order
	leading  bool
	fence    uint64
	standbys []string
	rested   time.Time
}

func (p *process) awake() bool { return p.session != "" && !p.frozen }

func (p *process) leads(id partitions.Partition, now time.Time) bool {
	return p.session != "" && p.copies[id] != nil && p.copies[id].leading && now.Before(p.expiry)
}

func (p *process) held() []partitions.Partition {
	return slices.SortedFunc(maps.Keys(p.copies), partitions.Partition.Compare)
}

// crash loses all that is not on the volume.
func (p *process) crash() {
	p.session, p.frozen, p.revision, p.probe, p.sent, p.expiry = "", false, 0, "", nil, time.Time{}
	for id, c := range p.copies {
		p.copies[id] = newCopy(id, c.Epoch, c.writes)
	}
}

func newCopy(id partitions.Partition, epoch uint64, writes map[int]bool) *dataCopy {
	return &dataCopy{
		Replica: partitions.Replica{Partition: id, State: partitions.Offline, Epoch: epoch},
		wanted:  partitions.Order{State: partitions.Offline}, writes: writes, fence: epoch,
	}
}

func (p *process) report(now time.Time) partitions.Report {
	p.sent = append(p.sent, now)
	report := partitions.Report{Member: p.name, Session: p.session, Number: uint64(len(p.sent)), Address: p.name + ":1", Revision: p.revision, Probe: p.probe}
	for _, id := range p.held() {
		replica := p.copies[id].Replica
		replica.Lag = p.lag
		report.Replicas = append(report.Replicas, replica)
	}
	return report
}

func (p *process) obey(orders *partitions.Orders) {
	if orders.Session != p.session || orders.Revision < p.revision {
		return
	}
	p.revision, p.probe = orders.Revision, orders.Probe
	if expiry := p.sent[orders.Report-1].Add(seconds(orders.LeaseSeconds)); expiry.After(p.expiry) {
		p.expiry = expiry
	}
	wanted := map[partitions.Partition]partitions.Order{}
	for _, order := range orders.Replicas {
		if wanted[order.Partition] = order; p.copies[order.Partition] == nil && order.State.Active() {
			p.copies[order.Partition] = newCopy(order.Partition, 0, map[int]bool{})
		}
	}
	for id, c := range p.copies {
		order, named := wanted[id]
		if !named {
			order.State = partitions.Offline
		}
		if order.State != c.wanted.State || order.Epoch != c.wanted.Epoch {
			c.Pending, c.leading = order.State, c.leading && order.State == partitions.Leader
		}
		c.wanted = order
	}
}

// transition finishes the one that a copy is in, if it can.
func (w *world) transition(p *process, id partitions.Partition) {
	c := p.copies[id]
	order := c.wanted
	if c.State == partitions.Error {
		if p.failing[id] && w.now.Before(c.rested) {
			return
		}
		c.Pending = order.State
	}
	switch {
	case c.Pending == "":
		return
	case p.failing[id] && order.State.Active():
		c.State, c.Pending, c.Error, c.leading = partitions.Error, "", "the disk is full", false
		c.rested = w.now.Add(30 * time.Second)
		return
	case p.stalled == order.State && (c.Epoch == 0 || !order.State.Active()):
		return
	}
	c.fence = max(c.fence, order.Epoch)
	switch order.State {
	case partitions.Dropped:
		w.checkDrop(p, id)
		delete(p.copies, id)
	case partitions.Leader:
		if c.State != partitions.Leader || c.Epoch != order.Epoch {
			c.standbys = slices.Clone(order.Peers)
		}
	case partitions.Standby:
		if len(order.Peers) > 0 {
			leader := w.reach(order.Peers[0], id)
			if leader == nil || leader.State != partitions.Leader || leader.Epoch != order.Epoch {
				return
			}
			leader.standbys = append(leader.standbys, p.name)
			maps.Copy(c.writes, leader.writes)
		}
	case partitions.Online:
		from := slices.IndexFunc(order.Peers, func(peer string) bool { return w.reach(peer, id) != nil && w.reach(peer, id).Epoch > 0 })
		if from >= 0 {
			maps.Copy(c.writes, w.reach(order.Peers[from], id).writes)
		} else if len(order.Peers) > 0 && c.Epoch == 0 {
			return
		}
	}
	if order.State.Active() {
		c.Epoch = max(c.Epoch, order.Epoch)
		p.raised++
	}
	c.State, c.Pending, c.Error, c.leading = order.State, "", "", order.State == partitions.Leader
}

func (w *world) reach(name string, id partitions.Partition) *dataCopy {
	if p := w.processes[name]; p != nil && p.awake() {
		return p.copies[id]
	}
	return nil
}

// write is a client's, at a member that leads.
func (w *world) write(p *process, id partitions.Partition) {
	w.serial++
	c, acknowledged := p.copies[id], true
	c.writes[w.serial] = true
	for _, name := range c.standbys {
		if standby := w.reach(name, id); standby != nil && standby.fence <= c.Epoch {
			standby.writes[w.serial] = true
		} else {
			acknowledged = false
		}
	}
	if acknowledged {
		w.acknowledged[id] = append(w.acknowledged[id], w.serial)
	}
}
