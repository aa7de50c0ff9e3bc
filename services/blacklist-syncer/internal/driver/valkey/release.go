package valkey

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
)

// release returns the next step in taking an idle server's role and copy off it, or nil if it has none or is nil.
// A primary is followed by the favourite, if that is its replica. Its shard keeps that many copies in sync.
func (t *topology) release(s, favourite *server, copies int) *step {
	if s == nil || !s.holdsData() {
		return nil
	}
	if !slices.Contains(t.members, s) {
		if !t.isCopyOfOurs(s) {
			return nil
		}
		// It was forgotten while it was down, and has come back on its volume.
		return &step{reset: s, status: doing("Resetting", "%s is dropping its old identity", s.name())}
	}
	if blocker := cmp.Or(t.unsettled(), t.openSlots(), t.migration()); blocker != nil {
		return waitFor(blocker)
	}
	if due := t.straighten(); due != nil {
		return due
	}
	sh := t.shardOf(s)
	if !s.replica {
		heirs := filter(sh.replicas, func(r *server) bool { return r.regular() && sh.inSync(r) })
		switch {
		case slices.Contains(heirs, favourite):
			return t.failOver(sh, favourite)
		case len(heirs) == 0 || slices.Contains(sh.replicas, favourite):
			return waitFor(cmp.Or(sh.syncing(), t.indispensable(s, copies)))
		}
		return t.failOver(sh, heirs[0])
	}
	if blocker := t.indispensable(s, copies); blocker != nil {
		return waitFor(blocker)
	}
	return &step{detach: []*server{s}, status: doing("Detaching", "dropping the spare copy on %s", s.name())}
}

// indispensable says why the server's shard cannot do without its copy (rule KeepReplication).
func (t *topology) indispensable(s *server, copies int) *events.Blocker {
	sh := t.shardOf(s)
	// A replica that is out of step but has keys still counts: it may be the best copy left.
	if sh == nil || !sh.serves() || s.keys == 0 && !sh.inSync(s) {
		return nil
	}
	others := count(sh.servers(), func(other *server) bool { return other != s && sh.inSync(other) })
	if others >= copies && s.replica {
		return nil
	}
	return &events.Blocker{
		Reason: "CopyNeeded", Rule: events.KeepReplication, Partition: sh.partition(),
		Message: fmt.Sprintf("without %s, the shard of %s would have %d of its %d copies in sync", s.name(), sh.primary.name(), others, copies),
		Remedy:  "get the shard's other servers running, and let them catch up",
	}
}

// isCopyOfOurs reports whether a server outside the cluster follows one inside.
func (t *topology) isCopyOfOurs(s *server) bool { return s.replica && t.byID(s.follows) != nil }

// partition names a shard by its slots.
func (sh *shard) partition() string {
	var spans []string
	for _, r := range sh.primary.slots {
		spans = append(spans, fmt.Sprintf("%d-%d", r.first, r.last))
	}
	return "slots " + some(spans)
}
