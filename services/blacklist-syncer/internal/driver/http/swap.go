package http

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// assignment is what the source reported when the swap began.
type assignment struct {
	Format int   `json:"format"`
	Holds  int64 `json:"holds"`
	// Copied means that other members had all of it too.
	Copied bool `json:"copied"`
}

const assignmentFormat = 1

func (d *httpDriver) CheckSwap(ctx context.Context, swap driver.Swap) (verdict driver.SwapVerdict, err error) {
	all, err := d.poll(ctx)
	if err != nil {
		return verdict, err
	}
	// A silent source may have sole copies: nobody else can say.
	source := all.of(swap.Source.Name)
	if source.err != nil {
		verdict.Wait = unanswered(source.err)
		return verdict, nil
	}
	if source.state.excluded() {
		verdict.Refusal = &events.Blocker{
			Reason: "SourceExcluded", Rule: events.OnlyOurs, Message: source.saying("%s is %s, and its twin would serve", source.name, source.state),
			Remedy: "have it serve first",
		}
		return verdict, nil
	}
	if !source.twins {
		verdict.Warnings = []string{`the application's status has no "twins": ` + swap.Twin.Name + " is kept empty until the commit, then serves, and only then is " +
			source.name + " drained, onto the members that the application picks"}
	}
	recorded, err := json.Marshal(assignment{Format: assignmentFormat, Holds: source.holds, Copied: source.soleCopy() == ""})
	verdict.Wait, verdict.Assignment = all.silence(), string(recorded)
	return verdict, err
}

func (d *httpDriver) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	all, err := d.poll(ctx)
	if err != nil {
		return driver.Filling{}, err
	}
	incoming := all.of(swap.Twin.Name)
	if driver.IsFault(incoming.err) {
		return driver.Filling{}, incoming.err
	}
	var blocker *events.Blocker
	if incoming.err == nil && !incoming.state.outside() {
		// A new pod may have joined by itself, and taken a share that is not its own.
		incoming.status, blocker, err = d.putOutside(ctx, incoming.name)
	}
	if blocker == nil && err == nil && incoming.twins {
		incoming.status, blocker, err = d.steer(ctx, incoming.name, wish{State: twin, Of: swap.Source.Name}, twinOf(swap.Source.Name))
	}
	source := all.of(swap.Source.Name)
	filling := driver.Filling{Missing: source.holds, Pending: cmp.Or(blocker, incoming.unlike(source, swap.Assignment))}
	if incoming.state == twin && incoming.behind != nil {
		filling.Missing = *incoming.behind
	}
	return filling, err
}

func twinOf(source string) func(status) bool {
	return func(s status) bool { return s.state == twin && s.of == source }
}

// putOutside drains a pod, and has it leave once it is empty.
func (d *httpDriver) putOutside(ctx context.Context, pod string) (status, *events.Blocker, error) {
	s, blocker, err := d.steer(ctx, pod, wish{State: draining}, func(s status) bool { return s.state.excluded() })
	if blocker = cmp.Or(blocker, s.notEmpty()); blocker != nil || err != nil {
		return s, blocker, err
	}
	return d.steer(ctx, pod, wish{State: left}, in(left))
}

func (d *httpDriver) Compare(ctx context.Context, swap driver.Swap) (driver.Comparison, error) {
	all, err := d.poll(ctx)
	if err != nil {
		return driver.Comparison{}, err
	}
	return all.compare(swap), nil
}

func (d *httpDriver) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	all, err := d.poll(ctx)
	if err != nil {
		return driver.Draining{}, err
	}
	promotion := wish{State: serving}
	if all.of(swap.Twin.Name).twins {
		promotion.Of = swap.Source.Name
	}
	// The source keeps everything until the twin serves (rule KeepReplication).
	if _, blocker, err := d.steer(ctx, swap.Twin.Name, promotion, in(serving)); blocker != nil || err != nil {
		return driver.Draining{Holds: all.of(swap.Source.Name).holds, Pending: blocker}, err
	}
	if !d.isIdle(swap.Source.Name) { // Its pod is gone.
		return driver.Draining{Synced: true, Pending: all.whole()}, nil
	}
	return d.drain(ctx, swap.Source)
}

func (d *httpDriver) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	// A twin that does not answer has only copies, or else is missed by the others, who then say that they are unhealthy.
	if _, err := d.client.status(ctx, swap.Twin.Name); err != nil {
		return nil, ctx.Err()
	}
	_, blocker, err := d.putOutside(ctx, swap.Twin.Name)
	return blocker, err
}
