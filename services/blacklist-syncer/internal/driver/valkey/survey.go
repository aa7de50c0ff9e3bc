package valkey

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *valkeyDriver) Survey(ctx context.Context) (driver.Survey, error) {
	t, err := d.observe(ctx)
	if err != nil {
		return driver.Survey{}, err
	}
	deadTwin := func(n node) bool {
		return len(n.slots) == 0 && slices.ContainsFunc(t.silent, func(p silentPod) bool { return p.Idle && p.IP != "" && p.IP == n.ip })
	}
	survey := driver.Survey{Identity: d.identity, Unit: "slots", Unhealthy: t.without(deadTwin).unhealthy(t.copies(d.declaredCopies))}
	for _, c := range d.conns {
		if state, known := t.memberState(c.pod); known {
			survey.Members = append(survey.Members, state)
		}
	}
	for _, s := range t.outsiders {
		if s.keys > 0 || len(s.slots) > 0 {
			survey.Warnings = append(survey.Warnings, s.name()+" is not in the cluster, and has keys or slots of its own")
		}
	}
	if t.unaccounted() == nil {
		for _, n := range t.strangers {
			survey.Warnings = append(survey.Warnings, fmt.Sprintf("the cluster lists the empty node %s, which is none of these pods", n.id))
		}
	}
	return survey, nil
}

func (t *topology) memberState(pod driver.Pod) (state driver.MemberState, known bool) {
	if s := t.byName(pod.Name); s != nil {
		return driver.MemberState{Name: pod.Name, ID: s.id, Role: s.role(), Holds: t.holds(s)}, slices.Contains(t.members, s)
	}
	state = driver.MemberState{Name: pod.Name, Down: true}
	if i := slices.IndexFunc(t.strangers, func(n node) bool { return pod.IP != "" && n.ip == pod.IP }); i >= 0 {
		n := t.strangers[i]
		state.ID, state.Role, state.Holds = n.id, n.role(), int64(n.slots.count())
		if primary := t.byID(n.follows); primary != nil {
			state.Holds = t.holds(primary)
		}
	}
	// A silent pod may be any of the strangers, even at a new address.
	return state, len(t.strangers) > 0
}

func (n node) role() string {
	if n.replica {
		return "replica"
	}
	return "primary"
}

func (d *valkeyDriver) Check(ctx context.Context, excluded []driver.Member) (driver.Verdict, error) {
	t, err := d.observe(ctx)
	if err != nil {
		return driver.Verdict{}, err
	}
	if blocker := cmp.Or(t.unaccounted(), t.unsettled()); blocker != nil {
		return driver.Verdict{Wait: blocker}, nil
	}
	l := newLayout(t, d.declaredCopies, nil, excluded)
	if refusal := cmp.Or(l.tooFew(), l.uneven()); refusal != nil {
		return driver.Verdict{Refusal: refusal}, nil
	}
	verdict := driver.Verdict{Warnings: l.warnings()}
	// While a shard is still to be founded, it is not known who receives what. moveSlots checks again.
	if len(l.kept) == l.wanted {
		verdict.Refusal = l.outOfMemory(l.moves())
	}
	return verdict, nil
}

func (l *layout) warnings() []string {
	var warnings []string
	if extra := len(l.stayers()) - l.wanted*l.copies; extra > 0 {
		warnings = append(warnings, fmt.Sprintf("the cluster will have %s, and %d more as extra replicas", shape(l.wanted, l.copies), extra))
	}
	for _, sh := range l.kept {
		if after := max(l.staff(sh), l.copies); after < sh.regulars() {
			warnings = append(warnings, fmt.Sprintf("the shard of %s goes from %d copies to %d", sh.primary.name(), sh.regulars(), after))
		}
	}
	if old := filter(l.members, func(s *server) bool { return !s.atomic }); len(old) > 0 && len(l.dissolving) > 0 {
		warnings = append(warnings, "slots move key by key, with ASK and TRYAGAIN replies to clients, for want of CLUSTER MIGRATESLOTS on "+names(old))
	}
	return warnings
}
