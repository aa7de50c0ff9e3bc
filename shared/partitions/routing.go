package partitions

import "hash/crc32"

// PartitionOf returns the partition of a resource that a key belongs to: its CRC-32 (IEEE), modulo their number.
// An application may divide its keys in any other way.
func (r *Routing) PartitionOf(resource, key string) (Partition, bool) {
	count := len(r.Resources[resource])
	if count == 0 {
		return Partition{}, false
	}
	return Partition{Resource: resource, Number: int(crc32.ChecksumIEEE([]byte(key)) % uint32(count))}, true
}

// Leader returns the member that takes a partition's writes, if one does.
func (r *Routing) Leader(p Partition) (Peer, bool) { return r.member(r.route(p).Leader) }

// Replicas returns the members that serve a partition, with any leader first.
func (r *Routing) Replicas(p Partition) (all []Peer) {
	route := r.route(p)
	for _, index := range append([]int{route.Leader}, route.Replicas...) {
		if peer, ok := r.member(index); ok {
			all = append(all, peer)
		}
	}
	return all
}

func (r *Routing) route(p Partition) Route {
	if routes := r.Resources[p.Resource]; p.Number >= 0 && p.Number < len(routes) {
		return routes[p.Number]
	}
	return Route{Leader: NoLeader}
}

func (r *Routing) member(index int) (Peer, bool) {
	if index < 0 || index >= len(r.Members) {
		return Peer{}, false
	}
	return r.Members[index], true
}
