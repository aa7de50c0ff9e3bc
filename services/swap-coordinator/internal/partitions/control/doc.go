// Package control is the controller of managed partitions, with no I/O and no clock of its own.
//
// Its caller passes on what members report, calls [Controller.Step], stores the [Record] by compare-and-set, and only
// then sends [Controller.Orders] and [Controller.Routing]. If the write fails, it throws the controller away.
//
// Three things hold as long as it does so:
//
//   - No acknowledged write is lost. A leader acknowledges only what all of [Partition.Synced] have, a member leaves that
//     list in the record before the leader is told, and only one that is on it is made leader.
//   - There are never two leaders. One is elected only when the last has confirmed that it stopped, or its lease is over.
//     A lease runs from when the member sent a report, and is waited out from when that arrived (rule NoForeignClocks).
//     It is granted only after a write, so a controller that was replaced grants none.
//   - No copy is given up until the partition's full number of others have answered a new epoch (rule KeepReplication).
//
// All of the record can be rebuilt from the members, since each stores the epoch of its replicas.
package control
