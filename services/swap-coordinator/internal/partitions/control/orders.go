package control

import (
	"slices"

	"github.com/handover-dev/handover/shared/partitions"
)

// Orders returns those of each member that is up, by name.
func (c *Controller) Orders() map[string]*partitions.Orders {
	all := map[string]*partitions.Orders{}
	for name, m := range c.members {
		if m.up() {
			all[name] = &partitions.Orders{
				Session: m.Session, Revision: c.record.Revision, Report: m.report.Number, LeaseSeconds: m.LeaseSeconds, Probe: c.probe,
				Replicas: make([]partitions.Order, 0, len(m.report.Replicas)), Addresses: map[string]string{},
			}
		}
	}
	give := func(name string, order partitions.Order) {
		if orders := all[name]; orders != nil {
			orders.Replicas = append(orders.Replicas, order)
			for _, peer := range order.Peers {
				orders.Addresses[peer] = c.members[peer].Address
			}
		}
	}
	for i := range c.views {
		v := &c.views[i]
		for _, list := range [][]string{v.Synced, v.Joining} {
			for _, name := range list {
				if order, given := v.order(name); given {
					give(name, order)
				}
			}
		}
		for _, r := range v.reported {
			if !v.has(r.by.name) && !v.wanted(r.by.name) && !c.wish.Maintenance && v.whole() {
				give(r.by.name, partitions.Order{Partition: v.id, State: partitions.Dropped})
			}
		}
	}
	return all
}

// order is that of a member which has the partition, unless it is to be offline.
func (v *view) order(name string) (_ partitions.Order, given bool) {
	order := partitions.Order{Partition: v.id, State: v.state(name), Epoch: v.Epoch}
	others := func() []string { return without(v.Synced, func(other string) bool { return other == name }) }
	switch {
	case v.members[name].disables(v.id) || v.wiped(name):
		return order, false
	case order.State != partitions.Standby:
		order.Peers = others()
	case v.Leader != "":
		order.Peers = []string{v.Leader}
	default:
		order.Epoch = 0
		return order, slices.Contains(v.Synced, name)
	}
	return order, true
}

// Routing returns the routing table. It follows from the record alone, so it changes only with the revision.
func (c *Controller) Routing() *partitions.Routing {
	routing := &partitions.Routing{Revision: c.record.Revision, Resources: map[string][]partitions.Route{}}
	leading := map[string]bool{}
	for i := range c.views {
		if v := &c.views[i]; v.Serving {
			leading[v.Leader] = true
		}
	}
	index := map[string]int{}
	for _, name := range sortedKeys(c.members) {
		if m := c.members[name]; !m.down() && (m.Role.serves() || leading[name]) {
			index[name] = len(routing.Members)
			routing.Members = append(routing.Members, partitions.Peer{Name: name, Address: m.Address, Zone: m.Zone})
		}
	}
	for i := range c.views {
		v := &c.views[i]
		route := partitions.Route{Leader: partitions.NoLeader, Replicas: make([]int, 0, len(v.Synced))}
		for _, name := range v.Synced {
			at, listed := index[name]
			switch m := c.members[name]; {
			case !listed || v.Unborn || slices.Contains(v.Unfit, name):
			case v.Serving && name == v.Leader:
				route.Leader = at
			case m.Role.serves():
				route.Replicas = append(route.Replicas, at)
			}
		}
		routing.Resources[v.id.Resource] = append(routing.Resources[v.id.Resource], route)
	}
	return routing
}
