package valkey

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *valkeyDriver) Spare(ctx context.Context, pod string) (driver.Absence, error) {
	t, err := d.observe(ctx)
	if err != nil {
		return driver.Absence{}, err
	}
	return t.spare(pod, t.copies(d.declaredCopies)), nil
}

func (t *topology) spare(pod string, copies int) driver.Absence {
	if self := t.byName(pod); slices.Contains(t.outsiders, self) && !self.regular() && self.keys == 0 {
		return driver.Absence{}
	}
	if doubt := cmp.Or(t.strayBesides(pod), t.openSlots(), t.migration()); doubt != nil {
		return driver.Absence{Doubt: doubt}
	}
	if self := t.byName(pod); slices.Contains(t.members, self) {
		return t.spareMember(self, copies)
	}
	return t.spareStray(pod, copies)
}

// spareMember is for a server that answers, and is in the cluster.
func (t *topology) spareMember(self *server, copies int) driver.Absence {
	if len(t.strangers) > 0 {
		return driver.Absence{Doubt: missing(t.strangers)}
	}
	absence := driver.Absence{Doubt: cmp.Or(t.unsettled(), t.downBesides(self), t.behindBesides(self), t.short(copies, 0))}
	if sh := t.shardOf(self); len(self.slots) > 0 && sh != nil && sh.copies() == 1 {
		absence.SoleCopy = fmt.Sprintf("%d slots", self.slots.count())
	}
	return absence
}

// spareStray is for a pod that is silent, or has come back as a new node. All
// other pods are accounted for, so one node that nobody answers for must be its own.
func (t *topology) spareStray(pod string, copies int) (absence driver.Absence) {
	var former node
	switch len(t.strangers) {
	case 0:
	case 1:
		former = t.strangers[0]
	default:
		return driver.Absence{Doubt: missing(t.strangers)}
	}
	if self := t.byName(pod); self != nil && self.keys > 0 {
		absence.SoleCopy = fmt.Sprintf("%d keys outside the cluster", self.keys)
	}
	absence.Doubt = cmp.Or(t.behindBesides(nil), t.short(copies, len(t.strangers)))
	switch {
	case len(former.slots) == 0:
		absence.Doubt = cmp.Or(t.unsettled(), t.down(), absence.Doubt)
	case slices.ContainsFunc(t.members, func(s *server) bool { return s.follows == former.id }):
		absence.Doubt = failoverPending(pod)
	default: // The cluster is down for want of this very pod, which is no reason to keep it where it is.
		absence.SoleCopy = fmt.Sprintf("%d slots", former.slots.count())
	}
	return absence
}

func failoverPending(pod string) *events.Blocker {
	return &events.Blocker{
		Reason: "FailoverPending", Rule: events.KeepReplication,
		Message: "no replica has yet taken over the slots of " + pod,
		Remedy:  "a failover follows cluster-node-timeout; if none does, read the replicas' logs",
	}
}

// strayBesides names another pod that is no working part of the cluster. Counting
// replicas would miss it: after a failover, its shard just looks like a smaller one.
func (t *topology) strayBesides(pod string) *events.Blocker {
	for _, silent := range t.missed() {
		if silent.Name != pod {
			return &events.Blocker{Reason: "MemberDown", Rule: events.KeepReplication, Message: silent.cause.Error(), Remedy: "get its pod running again"}
		}
	}
	if outside := filter(t.outsiders, func(s *server) bool { return s.name() != pod && s.regular() }); len(outside) > 0 {
		return &events.Blocker{
			Reason: "NotJoined", Rule: events.KeepReplication,
			Message: "the cluster does not know " + names(outside),
			Remedy:  "a server that has lost its volume must be added again, with valkey-cli --cluster add-node",
		}
	}
	return nil
}

func missing(nodes []node) *events.Blocker {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.id+" at "+n.ip)
	}
	return &events.Blocker{
		Reason: "UnknownNode", Rule: events.KeepReplication,
		Message: "no running pod answers for node " + some(addresses),
		Remedy:  "bring it back; if it is gone for good, see that its slots are served and CLUSTER FORGET it on every node",
	}
}

func (t *topology) migration() *events.Blocker {
	if busy := filter(t.members, (*server).migrating); len(busy) > 0 {
		return &events.Blocker{Reason: "Moving", Message: "slots are moving on " + names(busy), Remedy: "let the move finish"}
	}
	return nil
}

// downBesides is down, with a replica's own troubles left out. A primary that its peers doubt may be failing over.
func (t *topology) downBesides(self *server) *events.Blocker {
	holders := filter(t.holders(), func(s *server) bool { return s != self || !s.replica })
	return cmp.Or(notServing(holders), disagreement(holders))
}

// behindBesides names the other replicas that are not in sync, even in a shard that has more than it needs.
func (t *topology) behindBesides(self *server) *events.Blocker {
	for _, sh := range t.serving() {
		others := shard{primary: sh.primary, replicas: filter(sh.replicas, func(s *server) bool { return s != self && s.regular() })}
		if blocker := others.syncing(); blocker != nil {
			return blocker
		}
	}
	return nil
}

// short names a shard that lacks a replica, unless no more than the excused number are lacking in all.
func (t *topology) short(copies, excused int) *events.Blocker {
	for _, sh := range t.serving() {
		if excused -= max(0, copies-sh.size()); excused < 0 {
			return sh.tooFewReplicas(copies)
		}
	}
	return nil
}
