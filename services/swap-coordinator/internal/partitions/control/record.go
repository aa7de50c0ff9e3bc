package control

import (
	"maps"
	"slices"
)

// Record is what the controller has decided. Members are named by their pods.
type Record struct {
	// Revision rises with every change, also across the loss of the record.
	Revision uint64 `json:"revision"`
	// Intent is the revision of the DataCluster's intent that the roles are from. They never go back to an earlier one.
	Intent    int64                  `json:"intent,omitzero"`
	Members   map[string]Enrolment   `json:"members"`
	Resources map[string][]Partition `json:"resources"`
}

// Enrolment is what is remembered of a member.
type Enrolment struct {
	Seat
	// Session is the one process that speaks for it. With none, it is down.
	Session      string `json:"session,omitempty"`
	LeaseSeconds int32  `json:"leaseSeconds,omitzero"`
	// Address is empty until it has been up.
	Address string `json:"address,omitempty"`
	// Overdue means that it has been down for longer than the rebalance delay.
	Overdue bool `json:"overdue,omitzero"`
}

// Partition says who has a partition.
type Partition struct {
	Epoch  uint64 `json:"epoch,omitzero"`
	Leader string `json:"leader,omitempty"`
	// Serving means that the leader has taken over.
	Serving bool `json:"serving,omitzero"`
	// Synced have every acknowledged write. Once it has a member it is never emptied, but on a person's word.
	Synced []string `json:"synced,omitempty"`
	// Unfit are those of Synced that are up, and yet cannot serve.
	Unfit []string `json:"unfit,omitempty"`
	// Joining are being built.
	Joining []string `json:"joining,omitempty"`

	// Deposed may still lead, until it has taken the orders of revision DeposedAt.
	Deposed   string `json:"deposed,omitempty"`
	DeposedAt uint64 `json:"deposedAt,omitzero"`
	// RollCall means that this epoch began in order to see who answers, before someone leaves Synced.
	RollCall bool `json:"rollCall,omitzero"`
	// Unborn means that the first replica has yet to report, so that it is no loss if it has nothing.
	Unborn bool `json:"unborn,omitzero"`
}

func (p *Partition) has(member string) bool {
	return slices.Contains(p.Synced, member) || slices.Contains(p.Joining, member)
}

func (p *Partition) equal(q *Partition) bool {
	return p.Epoch == q.Epoch && p.Leader == q.Leader && p.Serving == q.Serving && p.Deposed == q.Deposed && p.RollCall == q.RollCall &&
		p.Unborn == q.Unborn && slices.Equal(p.Synced, q.Synced) && slices.Equal(p.Unfit, q.Unfit) && slices.Equal(p.Joining, q.Joining)
}

// with and without leave the list as it was, so that a copy of a Partition can be compared with it afterwards.

func with(list []string, name string) []string { return append(slices.Clip(list), name) }

func without(list []string, gone func(string) bool) []string {
	if !slices.ContainsFunc(list, gone) {
		return list
	}
	return slices.DeleteFunc(slices.Clone(list), gone)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
