package events

import (
	"errors"
	"fmt"
	"time"
)

const (
	// IdempotencyWindow is how long, at least, a request under the same id gets the same server.
	IdempotencyWindow = 5 * time.Minute
	// DefaultAllocationTimeout applies to a request that names none.
	DefaultAllocationTimeout = 10 * time.Second
)

// AllocateSubject is where a game server is asked for, by request and reply.
func AllocateSubject(namespace string) string { return "handover.allocate." + namespace }

// AllocationRequest asks for a seat on a game server. The tagged fields are the event's data.
type AllocationRequest struct {
	// ID is the idempotency key: see [IdempotencyWindow].
	ID        string `json:"-"`
	Namespace string `json:"-"`
	// Fleet, if set, narrows every selector to that Fleet. It travels as the CloudEvents subject.
	Fleet  string `json:"-"`
	Source string `json:"-"`
	// TraceParent is the W3C trace context of a request that was read. One that is sent takes its context's, if that has any.
	TraceParent string `json:"-"`

	// Selectors are tried in order, and the first that matches any server decides. With none, any Ready server of Fleet will do.
	Selectors []ServerSelector `json:"selectors,omitempty"`
	// Scheduling is Packed unless set.
	Scheduling Scheduling `json:"scheduling,omitempty"`
	// Priorities order the matching servers: after the choice of node if Packed, before it if Distributed.
	Priorities []Priority `json:"priorities,omitempty"`

	// Metadata, Counters and Lists change the server that is chosen. One that has no room for the change is passed over.
	Metadata Metadata                 `json:"metadata,omitzero"`
	Counters map[string]CounterChange `json:"counters,omitempty"`
	Lists    map[string]ListChange    `json:"lists,omitempty"`

	// TimeoutMillis is how long the caller waits. A request that has waited longer allocates nothing.
	TimeoutMillis int64 `json:"timeoutMillis,omitzero"`
	// LeaseSeconds, if set, has the server shut down unless the allocation is confirmed within that
	// time: by the same request without a lease, or by the game calling Allocate in its SDK.
	LeaseSeconds int64 `json:"leaseSeconds,omitzero"`
}

// ServerSelector matches the servers for which all its parts hold.
type ServerSelector struct {
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// State is Ready, which is the default, or Allocated.
	State    ServerState                `json:"state,omitempty"`
	Counters map[string]CounterSelector `json:"counters,omitempty"`
	Lists    map[string]ListSelector    `json:"lists,omitempty"`
}

// CounterSelector bounds a counter, which the server must have. A maximum of 0 means none.
type CounterSelector struct {
	MinCount     int64 `json:"minCount,omitzero"`
	MaxCount     int64 `json:"maxCount,omitzero"`
	MinAvailable int64 `json:"minAvailable,omitzero"`
	MaxAvailable int64 `json:"maxAvailable,omitzero"`
}

// ListSelector tests a list, which the server must have. A maximum of 0 means none.
type ListSelector struct {
	Contains     string `json:"contains,omitempty"`
	MinAvailable int64  `json:"minAvailable,omitzero"`
	MaxAvailable int64  `json:"maxAvailable,omitzero"`
}

// Scheduling says which node an allocation prefers.
type Scheduling string

const (
	// Packed prefers the node with most Allocated servers.
	Packed Scheduling = "Packed"
	// Distributed prefers the one with fewest.
	Distributed Scheduling = "Distributed"
)

// Priority compares servers by the room left in one counter or one list. A server without it comes last.
type Priority struct {
	Counter string `json:"counter,omitempty"`
	List    string `json:"list,omitempty"`
	// Descending puts the emptiest first, and not the fullest.
	Descending bool `json:"descending,omitzero"`
}

// Metadata is set on the server, where the game sees it at once, and later on its pod.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// CounterChange sets the capacity, if given, and then adds to the count. A count stops at 0.
type CounterChange struct {
	Capacity *int64 `json:"capacity,omitzero"`
	Add      int64  `json:"add,omitzero"`
}

// ListChange sets the capacity, if given, then removes values, then adds those that are not there.
type ListChange struct {
	Capacity *int64   `json:"capacity,omitzero"`
	Add      []string `json:"add,omitempty"`
	Remove   []string `json:"remove,omitempty"`
}

// Outcome says how a request for a game server was answered.
type Outcome string

// The outcomes. Only after OutcomeUnavailable is it unknown whether a seat was given.
const (
	OutcomeAllocated   Outcome = "allocated"
	OutcomeEmpty       Outcome = "empty"
	OutcomeExpired     Outcome = "expired"
	OutcomeRejected    Outcome = "rejected"
	OutcomeIDTaken     Outcome = "id-taken"
	OutcomeUnavailable Outcome = "unavailable"
)

var (
	// ErrEmpty means that no server matches the request.
	ErrEmpty = errors.New("no game server is available")
	// ErrExpired means that the request waited for longer than its timeout, and allocated nothing.
	ErrExpired = errors.New("the request expired")
	// ErrRejected means that the request is flawed.
	ErrRejected = errors.New("the request was rejected")
	// ErrNoAnswer means that a seat may or may not have been given. Send the request again under the same id.
	ErrNoAnswer = errors.New("the allocator did not decide")
)

// Allocation is the answer to an [AllocationRequest].
type Allocation struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	// Message says why nothing was allocated.
	Message string `json:"message,omitempty"`
	// Repeated says that an earlier request under this id was given the server.
	Repeated bool `json:"repeated,omitzero"`
	// GameServer is the server just after the allocation.
	GameServer
}

// Err returns nil if a server was allocated. Otherwise it wraps
// [ErrEmpty], [ErrExpired], [ErrRejected], [ErrIDTaken] or [ErrNoAnswer].
func (a Allocation) Err() error {
	cause := ErrNoAnswer
	switch a.Outcome {
	case OutcomeAllocated:
		return nil
	case OutcomeEmpty:
		cause = ErrEmpty
	case OutcomeExpired:
		cause = ErrExpired
	case OutcomeRejected:
		cause = ErrRejected
	case OutcomeIDTaken:
		cause = ErrIDTaken
	}
	return fmt.Errorf("%w: %s", cause, a.Message)
}
