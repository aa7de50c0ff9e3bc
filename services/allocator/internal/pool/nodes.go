package pool

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
)

// node counts the servers of all the namespace's fleets that have not ended.
type node struct {
	name string
	// fact is nil while nothing is known. The node then offers no server, and loses none.
	fact *corev1.Node
	open bool

	servers                map[*server]struct{}
	allocated, held, ready int
}

func (p *Pool) node(name string) *node {
	if p.nodes[name] == nil {
		p.nodes[name] = &node{name: name, servers: map[*server]struct{}{}}
	}
	return p.nodes[name]
}

func (n *node) count(s *server, by int) {
	if by > 0 {
		n.servers[s] = struct{}{}
	} else {
		delete(n.servers, s)
	}
	switch s.State {
	case events.ServerAllocated:
		n.allocated += by
		n.held += by
	case events.ServerReserved:
		n.held += by
	case events.ServerReady:
		n.ready += by
	}
}

// ObserveNode takes a node's fact, or nil if there is none.
func (p *Pool) ObserveNode(name string, fact *corev1.Node) {
	n := p.node(name)
	n.fact, n.open = fact, fact != nil && kube.IsOpen(fact)
	for _, s := range slices.Collect(maps.Keys(n.servers)) {
		p.unfile(s)
		p.file(s)
		p.follow(s)
	}
	if fact == nil && len(n.servers) == 0 {
		delete(p.nodes, name)
	}
}

func (n *node) hostname() string { return cmp.Or(n.fact.Labels[corev1.LabelHostname], n.name) }

var addressPreference = []corev1.NodeAddressType{
	corev1.NodeExternalIP, corev1.NodeExternalDNS, corev1.NodeInternalIP, corev1.NodeInternalDNS, corev1.NodeHostName,
}

// addresses lists the ways to a pod on the node, the best for players first.
func addresses(n *corev1.Node, podIP string) []events.Address {
	var all []events.Address
	for _, kind := range addressPreference {
		for _, a := range n.Status.Addresses {
			if a.Type == kind {
				all = append(all, events.Address{Type: string(a.Type), Address: a.Address})
			}
		}
	}
	if podIP != "" {
		all = append(all, events.Address{Type: "PodIP", Address: podIP})
	}
	return all
}

// emptier orders nodes by how soon they can be removed: those with no session first, then by their number of servers.
// Of two equal nodes it takes the one that allocation would use last.
func emptier(a, b *node) int {
	return cmp.Or(cmp.Compare(a.held, b.held), cmp.Compare(len(a.servers), len(b.servers)), cmp.Compare(b.name, a.name))
}
