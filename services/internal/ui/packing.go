package ui

import "slices"

// packing compares the nodes that sessions keep with the fewest that they could.
type packing struct {
	serverCounts
	// Used nodes have a session.
	Used int `json:"used"`
	// Fewest nodes could hold every session, on the servers that they have now.
	Fewest int `json:"fewest"`
	// Most is the number of servers on the node that has most.
	Most int `json:"most"`
}

func packingOf(nodes map[string]*nodeView) packing {
	var p packing
	var room []int
	for _, node := range nodes {
		s := node.Servers
		p.Held, p.Ready, p.Other, p.Most = p.Held+s.Held, p.Ready+s.Ready, p.Other+s.Other, max(p.Most, s.total())
		room = append(room, s.Held+s.Ready)
		if s.Held > 0 {
			p.Used++
		}
	}
	slices.Sort(room)
	for left := p.Held; left > 0; left -= room[len(room)-p.Fewest] {
		p.Fewest++
	}
	return p
}
