package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// A twin copies before the commit where there is an exclusion list. Elsewhere it only joins, and the data moves afterwards.

func (d modelDriver) CheckSwap(ctx context.Context, _ driver.Swap) (driver.SwapVerdict, error) {
	return call(ctx, d.world, "", func() driver.SwapVerdict { return driver.SwapVerdict{} })
}

// missing returns the partitions that the twin has yet to copy before the commit.
func (d modelDriver) missing(swap driver.Swap, twin *member) []int {
	source := d.member(swap.Source.Name)
	if source == nil || d.inTurn {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(source.holds), func(p int) bool { return slices.Contains(twin.staged, p) || slices.Contains(twin.holds, p) })
}

func lagging(twin string, partition int) *events.Blocker {
	return &events.Blocker{Reason: driver.ReasonLagging, Message: fmt.Sprintf("%s lacks partition %d", twin, partition), Remedy: "see why it does not copy"}
}

func (d modelDriver) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	return call(ctx, d.world, "fill", func() driver.Filling {
		d.world.ordered(order{verb: "fill", member: swap.Twin.Name})
		twin := d.member(swap.Twin.Name)
		if twin == nil || !d.up(twin) {
			return driver.Filling{Missing: partitions, Pending: notRunning(swap.Twin.Name)}
		}
		if d.world.goal(twin.name) == v1alpha1.GoalFilled {
			twin.letGo, twin.sealed = false, time.Time{}
		}
		missing := d.missing(swap, twin)
		if len(missing) > 0 && !d.frozen {
			twin.staged, missing = append(twin.staged, missing[0]), missing[1:]
			d.world.wrote()
		}
		if len(missing) > 0 {
			return driver.Filling{Missing: int64(len(missing)), Pending: lagging(twin.name, missing[0])}
		}
		return driver.Filling{}
	})
}

func (d modelDriver) Compare(ctx context.Context, swap driver.Swap) (driver.Comparison, error) {
	return call(ctx, d.world, "", func() (found driver.Comparison) {
		twin := d.member(swap.Twin.Name)
		if twin == nil || !d.up(twin) {
			return driver.Comparison{Blockers: []events.Blocker{*notRunning(swap.Twin.Name)}}
		}
		for _, partition := range d.missing(swap, twin) {
			found.Blockers = append(found.Blockers, *lagging(twin.name, partition))
		}
		if len(found.Blockers) == 0 {
			found.Evidence, twin.comparedIn = []string{twin.name + " is in step"}, d.world.moves
		}
		return found
	})
}

func (d modelDriver) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	return call(ctx, d.world, "hand-over", func() driver.Draining {
		d.world.ordered(order{verb: "hand over", member: swap.Source.Name})
		source, twin := d.member(swap.Source.Name), d.member(swap.Twin.Name)
		if twin != nil && !d.world.goal(twin.name).Excludes() {
			twin.aside, twin.forgotten, twin.avoid = false, false, nil
			if !d.list[twin.name].isOthers() {
				delete(d.list, twin.name)
			}
		}
		if source == nil {
			return driver.Draining{Synced: true}
		}
		d.keepOff(source, swap.Source, append(swap.Excluded, swap.Source))
		if twin != nil && d.reachable(twin) && !d.frozen {
			source.holds = slices.DeleteFunc(source.holds, func(p int) bool {
				taken := slices.Contains(twin.staged, p) && !slices.Contains(twin.holds, p)
				if taken {
					twin.holds = append(twin.holds, p)
				}
				return taken
			})
			twin.staged = nil
		}
		if len(source.holds) > 0 {
			return driver.Draining{Synced: true, Holds: int64(len(source.holds)), Pending: notEmpty(source)}
		}
		return driver.Draining{Synced: true}
	})
}

func (d modelDriver) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	return call(ctx, d.world, "abandon", func() *events.Blocker {
		d.world.ordered(order{verb: "abandon", member: swap.Twin.Name})
		if twin := d.member(swap.Twin.Name); twin != nil {
			twin.staged = nil
		}
		return nil
	})
}
