package http

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// steer asks a member for a state unless it is content with the one it has, and returns its status after that.
// Only the status counts: a 2xx to the request proves nothing.
func (d *httpDriver) steer(ctx context.Context, pod string, wanted wish, content func(status) bool) (status, *events.Blocker, error) {
	s, err := d.client.status(ctx, pod)
	if err == nil && !content(s) {
		if err = d.client.ask(ctx, pod, wanted); err == nil {
			s, err = d.client.status(ctx, pod)
		} else if !driver.IsFault(err) {
			return s, &events.Blocker{Reason: "NotAccepted", Message: s.saying("%v", err), Remedy: remedyLogs}, nil
		}
	}
	switch {
	case driver.IsFault(err) || ctx.Err() != nil:
		return s, nil, cmp.Or(ctx.Err(), err)
	case err != nil:
		return s, unanswered(err), nil
	case !content(s):
		return s, &events.Blocker{Reason: "ChangingState", Message: s.saying("%s is %s, not yet %s", pod, s.state, wanted.State), Remedy: remedyLogs}, nil
	}
	return s, nil, nil
}

func in(wanted state) func(status) bool { return func(s status) bool { return s.state == wanted } }

func (d *httpDriver) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	progress := make([]driver.Draining, len(excluded))
	for i, member := range excluded {
		var err error
		if progress[i], err = d.drain(ctx, member); err != nil {
			return nil, err
		}
	}
	return progress, nil
}

func (d *httpDriver) drain(ctx context.Context, member driver.Member) (driver.Draining, error) {
	if d.isIdle(member.Name) {
		all, err := d.poll(ctx)
		if err != nil {
			return driver.Draining{}, err
		}
		if all.of(member.Name).err != nil {
			return driver.Draining{Synced: true, Pending: all.whole()}, nil
		}
		member.Foreign = false // It has no logical id, so it must be kept out whoever began that.
	}
	s, blocker, err := d.steer(ctx, member.Name, wish{State: draining}, func(s status) bool { return s.state.excluded() || member.Foreign })
	if blocker == nil && !s.state.excluded() {
		blocker = driver.ExclusionLifted(member, "have it drain again")
	}
	return driver.Draining{Synced: blocker == nil, Holds: s.holds, Pending: cmp.Or(blocker, s.notEmpty())}, err
}

func (d *httpDriver) isIdle(pod string) bool {
	return slices.ContainsFunc(d.pods, func(p driver.Pod) bool { return p.Name == pod && p.Idle })
}

// whole is nil if the members that hold a logical id are healthy, and enough.
func (all answers) whole() *events.Blocker {
	return cmp.Or(all.unhealthy(), all.tooFew(func(s status) bool { return s.state == serving }))
}

func (s status) notEmpty() *events.Blocker {
	doubt := &events.Blocker{Reason: "NotEmpty", Rule: events.ProvenEmpty, Remedy: remedyLogs}
	switch {
	case s.holds > 0:
		doubt.Message = s.saying("%s holds %s", s.name, s.count(s.holds))
	case !s.state.excluded():
		doubt.Message = s.saying("%s is %s, and may be given data", s.name, s.state)
	default:
		return nil
	}
	return doubt
}

func (d *httpDriver) Prove(ctx context.Context, member driver.Member) (driver.Proof, error) {
	all, err := d.poll(ctx)
	if err != nil {
		return driver.Proof{}, err
	}
	if self := all.of(member.Name); self.idle && self.err != nil {
		return all.proveUnmissed(member.Name), nil
	}
	// Asked last, so that its word is the freshest, and also if it has no pod, which is then the doubt.
	s, err := d.client.status(ctx, member.Name)
	if driver.IsFault(err) {
		return driver.Proof{}, err
	} else if err != nil {
		return driver.Proof{Doubt: unanswered(err)}, nil
	}
	if doubt := cmp.Or(s.notEmpty(), all.whole()); doubt != nil {
		return driver.Proof{Doubt: doubt}, nil
	}
	return driver.Proof{Evidence: []string{
		fmt.Sprintf("%s reports state %s, and 0 %s", s.name, s.state, cmp.Or(s.unit, defaultUnit)),
		"every pod that holds a logical id answers, and each that has not left reports healthy",
		"at least as many members are serving as any names in minMembers",
	}}, nil
}

// proveUnmissed is the proof for an idle pod that does not answer: a twin that never ran, or a source that died.
func (all answers) proveUnmissed(pod string) driver.Proof {
	if doubt := all.whole(); doubt != nil {
		return driver.Proof{Doubt: doubt}
	}
	return driver.Proof{KeepVolumes: pod + " did not answer", Evidence: []string{
		pod + " does not answer, and holds no logical id",
		"every pod that holds one reports healthy, so the application does not miss it",
	}}
}

func (d *httpDriver) Forget(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	proof, err := d.Prove(ctx, member)
	if err != nil || proof.Doubt != nil || proof.KeepVolumes != "" {
		return proof.Doubt, err
	}
	_, blocker, err := d.steer(ctx, member.Name, wish{State: left}, in(left))
	return blocker, err
}

// Clear has nothing to do: a member's state went with its pod, and Admit resets one that a volume kept.
func (d *httpDriver) Clear(context.Context, driver.Member) (*events.Blocker, error) { return nil, nil }

func (d *httpDriver) Admit(ctx context.Context, joining, _ []driver.Member) (*events.Blocker, error) {
	var waiting *events.Blocker
	for _, member := range joining {
		if member.Foreign {
			continue // rule OnlyOurs
		}
		_, blocker, err := d.steer(ctx, member.Name, wish{State: serving}, in(serving))
		if err != nil {
			return nil, err
		}
		waiting = cmp.Or(waiting, blocker)
	}
	return waiting, nil
}
