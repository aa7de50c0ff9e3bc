package valkey

import (
	"cmp"
	"context"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Drain reports what it found before it took its step.
func (d *valkeyDriver) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	t, err := d.observe(ctx)
	if err != nil {
		return nil, err
	}
	l := newLayout(t, d.declaredCopies, nil, excluded)
	progress := make([]driver.Draining, len(excluded))
	due := false
	for i, member := range excluded {
		if d.isIdle(member.Name) {
			if progress[i], err = t.keepOut(ctx, member, l.copies); err != nil {
				return nil, err
			}
			continue
		}
		// There is no list to put it on: a server gets data only when someone gives it some.
		progress[i] = driver.Draining{Synced: true, Pending: l.undrained(member)}
		if c := find(d.conns, func(c *conn) bool { return c.pod.Name == member.Name }); c != nil {
			progress[i].Holds = l.toHandOver(c.pod)
		}
		due = due || progress[i].Pending != nil
	}
	// Drain goes on being called for as long as a member is evacuated. It must not then undo other people's work.
	if !due {
		return progress, nil
	}

	status, err := t.apply(ctx, l.next())
	if err != nil {
		return nil, err
	}
	for i := range progress {
		if progress[i].Pending != nil {
			progress[i].Pending = cmp.Or(status, progress[i].Pending)
		}
	}
	return progress, nil
}

func (d *valkeyDriver) isIdle(pod string) bool {
	return slices.ContainsFunc(d.conns, func(c *conn) bool { return c.pod.Name == pod && c.pod.Idle })
}

// keepOut drains an idle member. It was never part of the layout, so nothing else need change.
func (t *topology) keepOut(ctx context.Context, member driver.Member, copies int) (driver.Draining, error) {
	s := t.byName(member.Name)
	progress := driver.Draining{Synced: true}
	if s != nil {
		progress.Holds = t.holds(s)
	}
	status, err := t.apply(ctx, t.release(s, nil, copies))
	progress.Pending = cmp.Or(status, t.notEmpty(member))
	return progress, err
}

// undrained says what a member's drain still lacks. A shrink also finds a use for the servers that it
// has freed. An evacuation cannot, as it lasts: an idle server may by then be one that is joining.
func (l *layout) undrained(member driver.Member) *events.Blocker {
	if blocker := cmp.Or(l.unaccounted(), l.notEmpty(member)); blocker != nil || member.Stays || len(l.kept) == 0 {
		return blocker
	}
	if housing := l.houseSpares(); housing != nil {
		return housing.status
	}
	return nil
}

// toHandOver counts the slots that depend on a leaver. None depend on a spare copy,
// such as the one that a primary starts to take once it has lost its last slot.
func (l *layout) toHandOver(pod driver.Pod) int64 {
	s := l.byName(pod.Name)
	if sh := l.shardOf(s); sh != nil && slices.Contains(l.dispensable(sh, l.leaves), s) {
		return 0
	}
	state, _ := l.memberState(pod)
	return state.Holds
}
