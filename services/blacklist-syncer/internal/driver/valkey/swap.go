package valkey

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *valkeyDriver) CheckSwap(ctx context.Context, swap driver.Swap) (verdict driver.SwapVerdict, err error) {
	t, err := d.observe(ctx)
	if err != nil {
		return verdict, err
	}
	if verdict.Verdict = t.checkSwap(swap, t.copies(d.declaredCopies)); verdict.Refusal != nil || verdict.Wait != nil {
		return verdict, nil
	}
	a := t.assign(swap, d.declaredCopies)
	if len(a.Slots) > 0 {
		verdict.Warnings = []string{
			"Valkey lists " + swap.Twin.Name + " as a replica before the commit: clients that read from replicas may use it, and it may be elected if its primary fails",
			"Valkey replicates asynchronously: the failover of a swap loses no write, but a primary that dies may lose its last ones",
		}
	}
	recorded, err := json.Marshal(a)
	verdict.Assignment = string(recorded)
	return verdict, err
}

// checkSwap asks what an eviction of the source would, which excuses all that ails only the source.
func (t *topology) checkSwap(swap driver.Swap, copies int) driver.Verdict {
	source, twin := t.byName(swap.Source.Name), t.byName(swap.Twin.Name)
	if slices.Contains(t.members, twin) && len(twin.slots) > 0 {
		return driver.Verdict{Refusal: ownsSlots(twin)}
	}
	for _, s := range []*server{source, twin} {
		if slices.Contains(t.outsiders, s) && s.keys > 0 && !t.isCopyOfOurs(s) {
			return driver.Verdict{Refusal: foreignData(s)}
		}
	}
	absence := t.spare(swap.Source.Name, copies)
	if slices.ContainsFunc(t.strangers, func(n node) bool { return len(n.slots) > 0 }) && absence.Doubt == nil {
		return driver.Verdict{Wait: &events.Blocker{
			Reason: "SourceDown", Rule: events.KeepReplication,
			Message: fmt.Sprintf("%s is down, and has the only copy of %s", swap.Source.Name, absence.SoleCopy), Remedy: "get its pod running again, with its volume",
		}}
	}
	return driver.Verdict{Wait: absence.Doubt}
}

func (d *valkeyDriver) observeSwap(ctx context.Context, swap driver.Swap) (*swapping, error) {
	a, err := parseAssignment(swap.Assignment)
	if err != nil {
		return nil, err
	}
	t, err := d.observe(ctx)
	if err != nil {
		return nil, err
	}
	return newSwapping(t, swap, a, d.declaredCopies), nil
}

func (d *valkeyDriver) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	w, err := d.observeSwap(ctx, swap)
	if err != nil {
		return driver.Filling{}, err
	}
	var filling driver.Filling
	if w.home != nil && !w.filled() {
		filling.Missing = int64(w.home.primary.slots.count())
	}
	filling.Pending, err = w.take(ctx, w.fill)
	return filling, err
}

// take brings the twin into the cluster, if it is outside, and otherwise takes the step that is due.
func (w *swapping) take(ctx context.Context, due func() *step) (*events.Blocker, error) {
	switch {
	case w.twin == nil:
		return w.twinDown(), nil
	case len(w.serving()) == 0:
		return w.unsettled(), nil
	case !slices.Contains(w.members, w.twin):
		return w.bringIn(ctx, w.Twin)
	}
	return w.apply(ctx, due())
}

func (d *valkeyDriver) Compare(ctx context.Context, swap driver.Swap) (driver.Comparison, error) {
	w, err := d.observeSwap(ctx, swap)
	if err != nil {
		return driver.Comparison{}, err
	}
	return w.compare(), nil
}

// HandOver reports what it found before it took its step.
func (d *valkeyDriver) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	w, err := d.observeSwap(ctx, swap)
	if err != nil {
		return driver.Draining{}, err
	}
	left := driver.Draining{Synced: true}
	if w.source != nil {
		left.Holds = w.holds(w.source)
	}
	left.Pending, err = w.take(ctx, w.handOver)
	return left, err
}

func (d *valkeyDriver) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	if swap.Assignment == "" { // The swap never passed its check.
		return nil, nil
	}
	w, err := d.observeSwap(ctx, swap)
	if err != nil {
		return nil, err
	}
	if due := w.abandon(); due != nil {
		return w.apply(ctx, due)
	}
	if w.twin == nil || slices.Contains(w.outsiders, w.twin) && (w.twin.keys > 0 || len(w.twin.slots) > 0) {
		return nil, nil // What it has is not from us.
	}
	if blocker := w.notEmpty(w.Twin); blocker != nil {
		return blocker, nil
	}
	return w.dismiss(ctx, w.twin, "")
}
