package partitions

// Report is all that a member holds. It is sent after each change, and as a heartbeat.
type Report struct {
	// Member is the name of its pod.
	Member string `json:"member"`
	// Session is random, and new for each process.
	Session string `json:"session"`
	// Number rises with each report of a session, from 1.
	Number uint64 `json:"number"`
	// Address is where peers and clients reach it. Handover passes it on, and never dials it.
	Address string `json:"address"`
	// Revision and Probe are those of the last orders that it took.
	Revision uint64    `json:"revision"`
	Probe    string    `json:"probe,omitempty"`
	Replicas []Replica `json:"replicas"`
	// Leaving ends the session, and gives up its lease.
	Leaving bool `json:"leaving,omitzero"`
}

// Replica is a member's copy of a partition, whole or not.
type Replica struct {
	Partition Partition `json:"partition"`
	State     State     `json:"state"`
	// Epoch is that of the last transition to an active state that it finished, or 0. It is stored with the data.
	Epoch uint64 `json:"epoch"`
	// Pending is the state that it is on its way to, if any.
	Pending State `json:"pending,omitempty"`
	// Lag is how far it is from being able to serve all that it has stored, in the application's own unit.
	Lag int64 `json:"lag,omitzero"`
	// Error says why its state is [Error].
	Error string `json:"error,omitempty"`
}

// Orders are all that a member is to do. A replica that they do not name goes [Offline].
type Orders struct {
	// Session is the one that they are for. Any other ignores them.
	Session string `json:"session"`
	// Revision never falls: orders with a lower one than was seen before are ignored.
	Revision uint64 `json:"revision"`
	// The member may lead for LeaseSeconds from the moment, by its own clock, at which it sent the report numbered Report.
	Report       uint64 `json:"report"`
	LeaseSeconds int32  `json:"leaseSeconds"`
	// Probe, when it changes, asks for a report at once.
	Probe    string  `json:"probe,omitempty"`
	Replicas []Order `json:"replicas"`
	// Addresses has those of the members that Replicas name.
	Addresses map[string]string `json:"addresses,omitempty"`
}

// Order is the state that one replica is to reach. It is new if its State or its Epoch is.
type Order struct {
	Partition Partition `json:"partition"`
	State     State     `json:"state"`
	// Epoch rises whenever the partition gets a leader or loses a replica.
	Epoch uint64 `json:"epoch"`
	// Peers are, for a leader, its standbys; for a standby, its leader, if there is one; and for an online replica, those it can copy from.
	Peers []string `json:"peers,omitempty"`
}

// Lookup asks for the [Routing]. The answer is an empty message if there is none newer than Revision.
type Lookup struct {
	Revision uint64 `json:"revision"`
}

// Routing says where each partition is served. It has no twin whose swap has not committed.
type Routing struct {
	// Revision never falls: a table with a lower one than was seen before is ignored.
	Revision uint64 `json:"revision"`
	Members  []Peer `json:"members"`
	// Resources has a route for each partition, by number.
	Resources map[string][]Route `json:"resources"`
}

// Peer is a member, and where to reach it.
type Peer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Zone    string `json:"zone,omitempty"`
}

// NoLeader is the [Route.Leader] of a partition that has none.
const NoLeader = -1

// Route names members by their index in [Routing.Members].
type Route struct {
	Leader int `json:"leader"`
	// Replicas are the standbys, or the online replicas.
	Replicas []int `json:"replicas"`
}
