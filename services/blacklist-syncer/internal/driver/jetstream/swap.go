package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// No request gives a stream a spare copy, and a move, once ordered, drops the old copy by itself.
// So before the commit a twin only joins the meta group. Each stream then goes N -> N+1 -> N on its own.

func (d *jetStream) CheckSwap(ctx context.Context, swap driver.Swap) (driver.SwapVerdict, error) {
	v, err := d.lookClosely(ctx, swap.Source.Name, swap.Twin.Name)
	if err != nil {
		return driver.SwapVerdict{}, err
	}
	return v.swapVerdict(swap), nil
}

func (v *view) swapVerdict(swap driver.Swap) (verdict driver.SwapVerdict) {
	source, twin := swap.Source.Name, swap.Twin.Name
	if verdict.Wait = v.incomplete(); verdict.Wait != nil {
		return verdict
	}
	if misfits := v.misfits(source, twin); len(misfits) > 0 {
		verdict.Refusal = &misfits[0]
	}
	if verdict.Refusal = cmp.Or(verdict.Refusal, v.wouldRefill(swap.Excluded)); verdict.Refusal != nil {
		return verdict
	}
	if troubles := v.troubles(source); len(troubles) > 0 {
		verdict.Wait = &troubles[0]
	}

	verdict.Assignment = v.record(source).String()
	verdict.Warnings = []string{
		"JetStream cannot keep a spare copy, so " + twin + " is filled only after the commit; each stream gets its new copy before it drops the old, unless that server is too slow to answer",
		"JetStream tells its clients about " + twin + " as soon as it joins, and may put new streams on it",
	}
	if !v.singlesOut(v.member(twin), source) {
		verdict.Warnings = append(verdict.Warnings,
			"JetStream picks its own destinations, so some streams may go to servers other than "+twin+"; a server tag that only "+twin+" has prevents that")
	}
	if v.isDown(source) {
		verdict.Assignment = cmp.Or(swap.Assignment, verdict.Assignment)
		verdict.Warnings = append(verdict.Warnings,
			source+" is down, and no other server can list its streams with one replica; if it has any, the swap waits for it after the commit")
	}
	return verdict
}

// Fill waits for the twin to join. As the emptiest server it draws the new streams,
// and those with one replica are moved off again, so that losing it loses nothing.
func (d *jetStream) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	v, err := d.look(ctx)
	if err != nil {
		return driver.Filling{}, err
	}
	if pending := cmp.Or(v.leaderless(), v.notJoined(swap.Twin.Name)); pending != nil {
		return driver.Filling{Pending: pending}, nil
	}
	twin := v.member(swap.Twin.Name)
	if err := d.noteRunning(ctx, v, twin); err != nil {
		return driver.Filling{}, err
	}
	if err := v.turnBack(ctx, swap.Source.Name, func(st *stream) bool { return st.replicas == 1 }); err != nil {
		return driver.Filling{}, err
	}
	if v.incomplete() == nil {
		// One that only the twin can hold may as well stay.
		if _, err := v.moveOff(ctx, twin, nil, func(st *stream) bool { return st.replicas == 1 }); err != nil {
			return driver.Filling{}, err
		}
	}
	_, pending, err := v.caughtUp(ctx, twin)
	return driver.Filling{Pending: pending}, err
}

func (d *jetStream) Compare(ctx context.Context, swap driver.Swap) (driver.Comparison, error) {
	source := swap.Source.Name
	v, err := d.lookClosely(ctx, source, swap.Twin.Name)
	if err != nil {
		return driver.Comparison{}, err
	}
	var found driver.Comparison
	object := func(blocker *events.Blocker) {
		if blocker != nil {
			found.Blockers = append(found.Blockers, *blocker)
		}
	}
	unready, err := v.unready(ctx, swap.Twin.Name)
	if err != nil {
		return driver.Comparison{}, err
	}
	object(unready)
	if v.isDown(source) {
		record, ok := readRecord(swap.Assignment)
		if !ok {
			object(&events.Blocker{
				Reason: "NoAssignment", Rule: events.ProvenEmpty,
				Message: source + " is down, and there is no record of what it had", Remedy: "bring it back, or cancel the swap and ask again",
			})
		}
		found.Blockers = append(found.Blockers, v.stranded(source, record)...)
	}
	if incomplete := v.incomplete(); incomplete != nil {
		object(incomplete)
		return found, nil
	}
	object(v.wouldRefill(swap.Excluded))
	found.Blockers = slices.Concat(found.Blockers, v.troubles(source), v.misfits(source, swap.Twin.Name))
	if len(found.Blockers) > 0 {
		return found, nil
	}

	found.Evidence = []string{
		swap.Twin.Name + " is in the meta group, has applied its log up to the end, and passes its health check",
		fmt.Sprintf("it has the tags and the room for the %d streams on %s, which it copies after the commit", v.holds(source), source),
		fmt.Sprintf("none of the %d streams and %d consumers is moving, or behind on any other server", len(v.streams), len(v.groups)-len(v.streams)),
	}
	if v.isDown(source) {
		found.Evidence = append(found.Evidence, source+" is down, and nothing that it was recorded as holding alone is missing")
	}
	return found, nil
}

// unready says why the twin could not be given a stream now.
func (v *view) unready(ctx context.Context, name string) (*events.Blocker, error) {
	because := func(reason string, blocker *events.Blocker) *events.Blocker {
		if blocker != nil {
			blocker.Reason, blocker.Rule = reason, events.KeepReplication
		}
		return blocker
	}
	twin := v.servers[name]
	switch {
	case twin == nil || twin.err != nil:
		return because(driver.ReasonTwinDown, v.notJoined(name)), nil
	case v.leader == nil:
		return nil, nil // The view is incomplete, which the caller says.
	case v.notJoined(name) != nil:
		return because(driver.ReasonWrongState, v.notJoined(name)), nil
	case twin.cordoned():
		return &events.Blocker{
			Reason:  driver.ReasonWrongState,
			Message: name + " has the tag " + cordonTag + ", so it can be given no stream", Remedy: "take that out of its server_tags, and reload it",
		}, nil
	}
	_, behind, err := v.caughtUp(ctx, twin)
	if err != nil || behind != nil {
		return because(driver.ReasonLagging, behind), err
	}
	unhealthy, err := twin.checkHealth(ctx)
	return because(driver.ReasonWrongState, unhealthy), err
}

// troubles lists the streams and consumers that are in no state to be moved.
func (v *view) troubles(source string) (blockers []events.Blocker) {
	for _, g := range slices.Backward(v.groups) {
		reason, blocker := driver.ReasonWrongState, g.disorder(v.excused)
		switch {
		case v.isDown(source) && g.named[source] && g.replicas <= 2 && g.leader == "":
			continue // No waiting gives it a quorum. If it is a sole copy, it is named as stranded.
		case g.move != nil:
			reason = driver.ReasonPendingTransition
		case blocker == nil:
			reason, blocker = driver.ReasonLagging, g.lag()
		}
		if blocker != nil {
			blocker.Reason, blocker.Partition = reason, g.title
			blockers = append(blockers, *blocker)
		}
	}
	return blockers
}

// misfits lists the source's streams that the twin, if it has joined, cannot take.
func (v *view) misfits(source, name string) (blockers []events.Blocker) {
	twin := v.member(name)
	if twin == nil || !twin.running() || twin.cordoned() {
		return nil
	}
	p := newPlacement(v)
	for _, st := range v.streams {
		if !slices.Contains(st.destination(), source) || slices.Contains(st.destination(), name) {
			continue
		}
		obstacle := p.obstacle(st, without(st.destination(), source), twin)
		if obstacle == "" && !p.fits(st, twin) {
			obstacle = noRoom
		}
		if obstacle == "" {
			*p.loads[name].free(st) -= st.size()
			continue
		}
		blockers = append(blockers, events.Blocker{
			Reason: "NoPlacement", Rule: events.KeepReplication, Partition: st.title,
			Message: fmt.Sprintf("%s cannot take %s from %s: it %s", name, st.title, source, obstacle),
			Remedy:  "give it what " + source + " has, or evacuate " + source + " instead",
		})
	}
	return blockers
}

// wouldRefill objects to an evacuated server, which would draw the source's streams and then hand them back.
func (v *view) wouldRefill(excluded []driver.Member) *events.Blocker {
	for _, member := range excluded {
		if s := v.member(member.Name); s != nil && member.Stays && !s.cordoned() {
			return &events.Blocker{
				Reason:  "CannotKeepEmpty",
				Message: "JetStream moves streams to the emptiest server, so a swap would fill " + s.name + " again",
				Remedy:  fmt.Sprintf("restore %s first, or add %q to its server_tags and reload it", s.name, cordonTag),
			}
		}
	}
	return nil
}

func (d *jetStream) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	v, err := d.lookClosely(ctx, swap.Source.Name)
	if err != nil {
		return driver.Draining{}, err
	}
	source, name := v.member(swap.Source.Name), swap.Twin.Name
	if v.leader == nil || source == nil {
		return driver.Draining{Synced: v.leader != nil, Pending: cmp.Or(v.leaderless(), v.remains(swap.Source.Name))}, nil
	}
	// JetStream would go on, and drop a live copy in favour of a dead one.
	if source.running() {
		leaves := func(st *stream) bool { return st.named[source.name] && !slices.Contains(st.destination(), source.name) }
		if err := v.turnBack(ctx, name, leaves); err != nil {
			return driver.Draining{}, err
		}
	}
	if unready, err := v.unready(ctx, name); err != nil || unready != nil {
		return driver.Draining{Holds: v.holds(source.name), Pending: unready}, err
	}
	record, _ := readRecord(swap.Assignment)
	return d.vacate(ctx, v, source, v.member(name), record)
}

// Abandon takes the twin out of the meta group, whose quorum would otherwise go on counting it.
// Unlike Forget it does not wait for the source, whose outage may be why the swap is undone.
func (d *jetStream) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	v, err := d.lookClosely(ctx, swap.Source.Name, swap.Twin.Name)
	if err != nil {
		return nil, err
	}
	if v.leader == nil {
		return v.leaderless(), nil
	}
	twin := v.member(swap.Twin.Name)
	if twin == nil {
		return d.leftNothing(ctx, v, swap.Twin.Name)
	}
	if progress, err := d.vacate(ctx, v, twin, nil, record{}); err != nil || progress.Pending != nil {
		return progress.Pending, err
	}
	if doubt := d.notCordoned(twin); doubt != nil && twin.running() {
		return doubt, nil
	}
	pending, err := d.leave(ctx, v, twin)
	return cmp.Or(pending, leaving(twin)), err
}

// leftNothing looks for a casualty of an abandoned twin's removal.
func (d *jetStream) leftNothing(ctx context.Context, v *view, name string) (*events.Blocker, error) {
	s := v.servers[name]
	if s == nil || s.err != nil || s.cordoned() {
		return nil, nil
	}
	if err := d.endRemoval(ctx, v, name); err != nil {
		return nil, err
	}
	removal, noted, err := d.readRemoval(ctx, s)
	if err != nil || !noted {
		return nil, err
	}
	if _, behind, err := v.caughtUp(ctx, v.live()...); err != nil || behind != nil {
		return behind, err
	}
	if v, err = d.lookPast(ctx, v); err != nil {
		return nil, err
	}
	return removal.casualty(v, name), nil
}
