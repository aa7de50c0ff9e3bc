package valkey

import (
	"fmt"
	"slices"
	"strings"
)

// node is one line of CLUSTER NODES: what one server believes of another, or knows of itself.
type node struct {
	id                string
	ip, port, busPort string
	// follows is the id of its primary, if it is a replica.
	follows string
	replica bool
	myself  bool
	failing bool
	// displaced means that another node now answers at its address.
	displaced bool
	// handshake means that it is being met, and that its id is a placeholder.
	handshake bool
	slots     slots
	// open is only ever set on a server's own line.
	open []openSlot
}

// openSlot is a slot that is being moved key by key.
type openSlot struct {
	slot      int
	importing bool
	// peer is the id of the node at the other end.
	peer string
}

// parseNodes reads the reply to CLUSTER NODES.
func parseNodes(text string) (self node, others []node, err error) {
	for line := range strings.Lines(text) {
		n, err := parseNode(strings.Fields(line))
		switch {
		case err != nil:
			return node{}, nil, fmt.Errorf("reading CLUSTER NODES: %w", err)
		case n.myself:
			self = n
		default:
			others = append(others, n)
		}
	}
	if !self.myself {
		return node{}, nil, fmt.Errorf("reading CLUSTER NODES: none of %d lines is the server's own", len(others))
	}
	return self, others, nil
}

// parseNode reads: id ip:port@bus[,hostname] flags primary ping pong epoch link slot...
func parseNode(fields []string) (node, error) {
	if len(fields) < 8 {
		return node{}, fmt.Errorf("a line has %d fields, not 8 or more", len(fields))
	}
	flags := strings.Split(fields[2], ",")
	n := node{
		id:        fields[0],
		replica:   slices.Contains(flags, "slave") || slices.Contains(flags, "replica"),
		myself:    slices.Contains(flags, "myself"),
		failing:   slices.Contains(flags, "fail") || slices.Contains(flags, "fail?"),
		displaced: slices.Contains(flags, "noaddr"),
		handshake: slices.Contains(flags, "handshake"),
	}
	if n.replica {
		n.follows = fields[3]
	}

	endpoint, _, _ := strings.Cut(fields[1], ",")
	address, busPort, _ := strings.Cut(endpoint, "@")
	colon := strings.LastIndex(address, ":") // an IPv6 address comes without brackets
	if colon < 0 {
		return node{}, fmt.Errorf("%q is no address", fields[1])
	}
	n.ip, n.port, n.busPort = address[:colon], address[colon+1:], busPort

	for _, field := range fields[8:] {
		if err := n.addSlots(field); err != nil {
			return node{}, err
		}
	}
	return n, nil
}

// addSlots reads "7", "0-99", "[7->-id]" (migrating) or "[7-<-id]" (importing).
func (n *node) addSlots(field string) error {
	slot, peer, importing := strings.Cut(strings.Trim(field, "[]"), "-<-")
	if !importing {
		slot, peer, _ = strings.Cut(slot, "->-")
	}
	r, err := parseSpan(slot)
	switch {
	case err != nil:
		return err
	case peer != "":
		n.open = append(n.open, openSlot{slot: r.first, importing: importing, peer: peer})
	default:
		n.slots = append(n.slots, r)
	}
	return nil
}
