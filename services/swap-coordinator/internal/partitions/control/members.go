package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/partitions"
)

// member is an enrolment, and what only this controller knows.
type member struct {
	name string
	Enrolment
	// report is the last of its session, and heard when that came. Until there is one, heard is when this controller first knew of it.
	report partitions.Report
	heard  time.Time
	// applicant is a report of another session, which must wait until this one is over.
	applicant *partitions.Report
	// left is a session that has said goodbye, so that a report of it which was overtaken starts nothing.
	left string

	twin *member
	lost bool
}

// up means that it has a session, whose replicas are known.
func (m *member) up() bool { return m.Session != "" && m.report.Session == m.Session }

// down means that it has no lease. A member is neither up nor down until a new controller has heard from it, or waited.
func (m *member) down() bool { return m.Session == "" }

// outlast is how long a lease is waited out. The margin is for clocks that run at different rates.
func outlast(leaseSeconds int32) time.Duration { return seconds(leaseSeconds) * 11 / 10 }

// Hear takes a report, and says whether it calls for a step. One from a pod that is no member is ignored.
func (c *Controller) Hear(report partitions.Report, now time.Time) (news bool) {
	m := c.members[report.Member]
	switch {
	case m == nil || report.Session == "" || report.Session == m.left:
		return false
	case report.Session != m.Session && report.Leaving:
		m.applicant = nil
		return false
	case report.Session != m.Session:
		m.applicant = &report
		return m.down()
	case m.up() && report.Number <= m.report.Number:
		return false
	}
	news = !m.up() || report.Leaving || report.Probe != m.report.Probe || report.Revision != m.report.Revision ||
		!slices.Equal(report.Replicas, m.report.Replicas)
	m.report, m.heard = report, now
	return news
}

// Excuse is for a controller that was not listening: nobody's silence counts until now.
func (c *Controller) Excuse(now time.Time) {
	for _, m := range c.members {
		if !m.down() {
			m.heard = now
		}
	}
}

// Probe has every member asked for a report, with a word that was never used before.
func (c *Controller) Probe(word string) { c.probe = word }

// Probed reports whether all members that have a session, and that the question needs, have answered the last probe.
func (c *Controller) Probed(q wire.PartitionsQuestion) bool {
	for name, m := range c.members {
		needed := name != q.Member || q.Call != wire.CallSpare
		if needed && !m.down() && !c.fresh(m) {
			return false
		}
	}
	return true
}

func (c *Controller) fresh(m *member) bool { return m.up() && m.report.Probe == c.probe }

// Pace is how often a step is due for the sake of the leases.
func (c *Controller) Pace() time.Duration {
	shortest := c.leaseSeconds()
	for _, m := range c.members {
		shortest = min(shortest, cmp.Or(m.LeaseSeconds, shortest))
	}
	return min(seconds(shortest)/5, 2*time.Second)
}

// enrol brings the members in line with the wish, and begins and ends sessions.
func (c *Controller) enrol() {
	if c.wish.Intent >= c.record.Intent {
		for name, seat := range c.wish.Seats {
			if c.members[name] == nil {
				c.members[name] = &member{name: name, heard: c.now}
			}
			c.members[name].Seat = seat
		}
		for name, m := range c.members {
			if _, seated := c.wish.Seats[name]; !seated {
				c.unseat(m)
			}
		}
	}
	for _, m := range c.members {
		m.twin = nil
		c.attend(m)
		m.lost = slices.Contains(c.wish.Lost, m.name)
	}
	for _, m := range c.members {
		if source := c.members[m.Source]; m.Role == Twin && source != nil {
			source.twin = m
		}
	}
}

// unseat forgets a member that is none any more, once nothing depends on it.
func (c *Controller) unseat(m *member) {
	m.Role, m.Source, m.Optional = Idle, "", true
	for _, all := range c.record.Resources {
		if slices.ContainsFunc(all, func(p Partition) bool { return p.has(m.name) || p.Deposed == m.name }) {
			return
		}
	}
	if m.down() {
		delete(c.members, m.name)
	}
}

// attend never ends one session and begins the next in the same step, so that each partition sees the member go.
func (c *Controller) attend(m *member) {
	switch {
	case !m.down() && m.report.Leaving:
		m.left = m.Session
		fallthrough
	case !m.down() && c.now.Sub(m.heard) > outlast(m.LeaseSeconds):
		m.Session, m.LeaseSeconds, m.report = "", 0, partitions.Report{}
	case m.down() && m.applicant != nil:
		m.report, m.heard, m.applicant = *m.applicant, c.now, nil
		m.Session, m.Address, m.LeaseSeconds, m.Overdue = m.report.Session, cmp.Or(m.report.Address, m.name), c.leaseSeconds(), false
	case m.down():
		m.Overdue = m.Overdue || c.now.Sub(m.heard) > c.wish.rebalanceDelay()
	}
}

// unheard names the members that may have a replica which this controller does not know of.
func (c *Controller) unheard() (names []string) {
	for _, name := range sortedKeys(c.members) {
		m := c.members[name]
		current := m.up() && m.report.Revision >= c.term
		givenUp := m.down() && (m.Optional || m.lost && c.now.Sub(m.heard) > outlast(c.leaseSeconds()))
		if !current && !givenUp {
			names = append(names, name)
		}
	}
	return names
}
