package control

import (
	"slices"
	"time"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// Wish is what Kubernetes says of a cluster.
type Wish struct {
	// Identity names the data system.
	Identity string
	Spec     v1alpha1.PartitionsDriver
	// Intent is the revision of the DataCluster's intent.
	Intent int64
	// Seats has every member that there is or should be, by name.
	Seats       map[string]Seat
	Maintenance bool
	// Lost names members that a person has given up on.
	Lost     []string
	Warnings []string
}

// Seat is a member's place in the cluster.
type Seat struct {
	LogicalID string           `json:"logicalID"`
	Zone      string           `json:"zone,omitempty"`
	Capacity  map[string]int64 `json:"capacity,omitempty"`
	Role      Role             `json:"role"`
	// Source is the member that a Twin copies.
	Source string `json:"source,omitempty"`
	// Disabled lists resources and partitions, or has [Everything].
	Disabled []string `json:"disabled,omitempty"`
	// Optional means that it is not waited for when the record is rebuilt, since it cannot have anything that others lack.
	Optional bool `json:"optional,omitzero"`
}

// Everything disables a whole member.
const Everything = "true"

func (s *Seat) disables(p partitions.Partition) bool {
	return slices.ContainsFunc(s.Disabled, func(entry string) bool { return entry == Everything || entry == p.Resource || entry == p.String() })
}

// Role is what Helix calls an instance operation.
type Role string

const (
	// Holder is given the replicas of its logical id.
	Holder Role = "Holder"
	// Evacuee is routed to until its replicas are rebuilt on others.
	Evacuee Role = "Evacuee"
	// Twin is given the replicas of its source. It is not routed to, and never leads.
	Twin Role = "Twin"
	// Abandoned is a Twin whose swap is being undone.
	Abandoned Role = "Abandoned"
	// Idle is given nothing. What it has stays until others have it, and it is routed to only where it still leads.
	Idle Role = "Idle"
)

func (r Role) serves() bool  { return r == Holder || r == Evacuee }
func (r Role) mayLead() bool { return r != Twin && r != Abandoned }

// The defaults of [v1alpha1.PartitionsDriver].
const (
	defaultLeaseSeconds    = 10
	defaultRebalanceDelay  = 5 * time.Minute
	defaultInTransition    = 64
	defaultCopiesPerMember = 8
)

func (w *Wish) rebalanceDelay() time.Duration {
	if w.Spec.RebalanceDelaySeconds == nil {
		return defaultRebalanceDelay
	}
	return seconds(*w.Spec.RebalanceDelaySeconds)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
