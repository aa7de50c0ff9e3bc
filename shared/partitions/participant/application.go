// Package participant makes a program a member of a DataCluster whose driver is partitions.
//
// The program implements [Application], and asks [Participant.Leads] before it acts as a leader.
package participant

import (
	"context"

	"github.com/handover-dev/handover/shared/partitions"
)

// Application is the program's side.
type Application interface {
	// Stored lists every replica of which there is anything on the volume. It is called once, at the start, when all are offline.
	Stored() ([]Stored, error)

	// Transition takes a replica to a state, and returns when it is there. It may take as long as it needs, and should
	// keep trying while a peer is out of reach: ctx ends when the transition is no longer wanted. An error puts the
	// replica in the state ERROR for a while. Calls for one partition never overlap; those for several do.
	//
	//   - LEADER: from now on, acknowledge a write only when all Peers have stored it, and so have the standbys that have caught up in this epoch.
	//   - STANDBY: refuse writes of earlier epochs. Return once the leader, Peers[0], leads in this epoch, all that it has is
	//     copied, and it acknowledges nothing more without this replica. With no Peers there is no leader, and the epoch is 0: only stop leading.
	//   - ONLINE: return once the replica is whole. It can be copied from any of Peers; with none, this is the first.
	//   - OFFLINE: stop serving, and keep the data.
	//   - DROPPED: delete the data.
	//
	// For the first three, store the epoch with the data just before returning, unless a higher one is stored.
	Transition(ctx context.Context, t Transition) error
}

// Lagger is an [Application] whose replicas can be behind, as when they store writes first and apply them later.
type Lagger interface {
	// Lag is held against the resource's maxLag. It must be quick, and not call the participant.
	Lag(partitions.Partition) int64
}

// Stored is a replica on the volume.
type Stored struct {
	Partition partitions.Partition
	// Epoch is the last that a transition stored, or 0 for a copy that was never finished.
	Epoch uint64
}

// Transition is a change of one replica's state, or of its epoch alone. Any state can follow any other.
type Transition struct {
	Partition partitions.Partition
	From, To  partitions.State
	Epoch     uint64
	Peers     []partitions.Peer
}
