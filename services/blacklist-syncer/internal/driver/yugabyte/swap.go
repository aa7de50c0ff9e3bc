package yugabyte

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/words"
)

// The masters keep no spare replica, and their load balancer fills any server that registers. So the twin
// waits on the blacklist, and after the commit one write takes it off and puts the source on.

// pair is a swap in one view. Each server is the one that its pod runs now, and has no UUID if there is none.
type pair struct {
	view
	driver.Swap
	source, twin rpc.TabletServer
}

func withPair[T any](ctx context.Context, y *yugabyte, swap driver.Swap, do func(*master, pair) (T, error)) (T, error) {
	return withLeader(ctx, y, func(leader *master) (none T, err error) {
		p := pair{Swap: swap}
		if p.view, err = look(ctx, leader); err != nil {
			return none, err
		}
		if p.source, _, err = y.serverOf(p.servers, swap.Source.Name); err != nil {
			return none, err
		}
		if p.twin, _, err = y.serverOf(p.servers, swap.Twin.Name); err != nil {
			return none, err
		}
		p.Source, p.Twin = runningAs(p.Source, p.source), runningAs(p.Twin, p.twin)
		return do(leader, p)
	})
}

func (y *yugabyte) CheckSwap(ctx context.Context, swap driver.Swap) (driver.SwapVerdict, error) {
	return withPair(ctx, y, swap, func(_ *master, p pair) (verdict driver.SwapVerdict, err error) {
		if verdict.Verdict, err = p.verdict(); err != nil || verdict.Refusal != nil {
			return verdict, err
		}
		if stranded := p.stranded(); len(stranded) > 0 {
			verdict.Wait = &stranded[0]
		}
		twin := swap.Twin.Name
		verdict.Warnings = append(verdict.Warnings,
			"YugabyteDB cannot keep a spare replica, so "+twin+" is filled only after the commit; each tablet gets its new replica before it drops the old",
			"the load balancer picks its own destinations, so some tablets may go to servers other than "+twin,
			"YugabyteDB tells its clients about "+twin+" as soon as it registers")
		if !roster.IsStandIn(twin) {
			verdict.Warnings = append(verdict.Warnings, "if the swap is undone, "+twin+" stays on the blacklist, so that it can be deleted safely")
		}
		if y.spec.TLS != nil && p.twin.UUID == "" {
			verdict.Warnings = append(verdict.Warnings, "with TLS, "+twin+" registers only if it has a certificate for its own name")
		}
		return verdict, nil
	})
}

// verdict judges the universe as it will be after the commit. A twin that has not registered is taken to fit.
func (p pair) verdict() (verdict driver.Verdict, err error) {
	switch {
	case p.Source.Returns && p.Source.Foreign:
		verdict.Refusal = &events.Blocker{
			Reason: "BlacklistedByOthers", Rule: events.OnlyOurs,
			Message: p.Source.Name + " could not be filled again, because of a blacklist entry that Handover did not make",
			Remedy:  "if the entry is stale, run " + ybAdminRemove(p.source.Address()),
		}
	case !up(p.twin) || p.source.UUID == "":
	case p.twin.Location != p.source.Location || p.twin.Placement != p.source.Placement:
		verdict.Refusal = &events.Blocker{
			Reason: "WrongPlacement", Rule: events.KeepReplication,
			Message: fmt.Sprintf("%s is %s, but %s is %s", p.Twin.Name, p.place(p.twin), p.Source.Name, p.place(p.source)),
			Remedy:  "give it the same --placement flags, or evacuate " + p.Source.Name + " instead",
		}
	default:
		if p.config, err = p.config.WithBlacklist(nil, p.twin.Addresses()); err != nil {
			return verdict, err
		}
		verdict = p.check([]driver.Member{p.Source})
	}
	if verdict.Refusal == nil {
		verdict.Wait = cmp.Or(verdict.Wait, p.balancerOff(), p.unhealthyBesides(p.source.UUID))
	}
	return verdict, nil
}

func (v view) place(server rpc.TabletServer) string {
	if server.Placement == "" {
		return "a " + v.role(server) + " in " + server.Location.String()
	}
	return fmt.Sprintf("a %s of placement %s in %s", v.role(server), server.Placement, server.Location)
}

// stranded lists the tablets whose only replica is on a source that is down. The masters remember those by themselves.
func (p pair) stranded() (blockers []events.Blocker) {
	if up(p.source) {
		return nil
	}
	for _, id := range p.soleTablets(p.source.UUID) {
		blockers = append(blockers, events.Blocker{
			Reason: "SoleCopyDown", Rule: events.KeepReplication, Partition: "tablet " + id,
			Message: fmt.Sprintf("the only replica of tablet %s is on %s, which is down", id, p.Source.Name),
			Remedy:  "bring it back, or drop the tablet's table",
		})
	}
	return blockers
}

// Fill keeps the twin empty, unless the source is down: then YugabyteDB may need it for repairs.
func (y *yugabyte) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	return withPair(ctx, y, swap, func(leader *master, p pair) (filling driver.Filling, err error) {
		if filling.Pending, err = y.twinDown(ctx, p); err != nil {
			return filling, err
		}
		var add, remove []rpc.HostPort
		if up(p.source) || filling.Pending != nil {
			add = p.missingEntries([]driver.Member{p.Twin})
		} else {
			remove = ours(p.servers, p.Twin)
		}
		_, err = editBlacklist(ctx, leader, p.config, add, remove)
		return filling, err
	})
}

// twinDown asks the twin itself, since the master calls a server alive for a minute after it has stopped.
func (y *yugabyte) twinDown(ctx context.Context, p pair) (*events.Blocker, error) {
	blocker := notJoined(p.Twin)
	if up(p.twin) {
		_, err := y.countTablets(ctx, p.view, p.Twin)
		if err == nil || driver.IsFault(err) {
			return nil, err
		}
		blocker = unreachable(p.Twin, err)
	}
	blocker.Reason, blocker.Rule = driver.ReasonTwinDown, events.KeepReplication
	return blocker, nil
}

func (y *yugabyte) Compare(ctx context.Context, swap driver.Swap) (driver.Comparison, error) {
	return withPair(ctx, y, swap, func(_ *master, p pair) (found driver.Comparison, err error) {
		down, err := y.twinDown(ctx, p)
		if err != nil {
			return found, err
		}
		verdict, err := p.verdict()
		if err != nil {
			return found, err
		}
		barred, err := p.barred()
		if err != nil {
			return found, err
		}
		for _, blocker := range []*events.Blocker{down, barred, verdict.Refusal, verdict.Wait} {
			if blocker != nil {
				found.Blockers = append(found.Blockers, *blocker)
			}
		}
		if found.Blockers = append(found.Blockers, p.stranded()...); len(found.Blockers) == 0 {
			found.Evidence = []string{
				fmt.Sprintf("%s is tablet server %s, %s, and answers", swap.Twin.Name, p.twin.UUID, p.place(p.twin)),
				fmt.Sprintf("with it, the placement policy can be met without %s, whose %s move after the commit", swap.Source.Name, words.Count(p.holds(p.source.UUID), "tablet")),
				"no tablet is leaderless or under-replicated, and every other replica's server is up and has reported",
			}
		}
		return found, nil
	})
}

// barred objects if the twin would stay on the blacklist without our entry.
func (p pair) barred() (blocker *events.Blocker, err error) {
	if p.config, err = p.config.WithBlacklist(nil, ours(p.servers, p.Twin)); err != nil || !p.blacklisted(p.twin) {
		return nil, err
	}
	return p.blacklistedByOthers(p.Twin, p.twin), nil
}

func (y *yugabyte) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	return withPair(ctx, y, swap, func(leader *master, p pair) (driver.Draining, error) {
		// The write waits for a twin that is down. Once it is made, the load balancer goes on by itself.
		if p.config.Blacklists(ours(p.servers, p.Twin)...) || !p.excludes(p.Source) {
			if down, err := y.twinDown(ctx, p); err != nil || down != nil {
				return driver.Draining{Holds: p.holds(p.Source.ID), Pending: down}, err
			}
		}
		progress, err := y.drain(ctx, leader, p.view, []driver.Member{p.Source}, ours(p.servers, p.Twin))
		if err != nil {
			return driver.Draining{}, err
		}
		if stranded := p.stranded(); len(stranded) > 0 {
			progress[0].Pending = &stranded[0]
		}
		return progress[0], nil
	})
}

// Abandon takes back what the twin was given before it was blacklisted. While its pod runs the
// entry stays, or the load balancer would fill a server that is about to be deleted.
func (y *yugabyte) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	return withPair(ctx, y, swap, func(leader *master, p pair) (*events.Blocker, error) {
		pod, _ := y.cluster.Pod(swap.Twin.Name)
		held := p.holds(p.twin.UUID)
		if pod.IP == "" && held == 0 && !p.twin.Alive {
			return y.clear(ctx, leader, p.Twin)
		}
		twin := []driver.Member{p.Twin}
		config, err := editBlacklist(ctx, leader, p.config, p.missingEntries(twin), nil)
		switch verdict := p.check(twin); {
		case err != nil:
			return nil, err
		case held > 0:
			return cmp.Or(p.lifted(p.Twin), verdict.Refusal, verdict.Wait, stillHolds(p.Twin, held)), nil
		case pod.IP == "":
			return stillCalledAlive(p.Twin), nil
		case !slices.Equal(config.Blacklist, p.config.Blacklist): // It may have been given a tablet since it was seen empty.
			return &events.Blocker{Reason: "Blacklisting", Message: swap.Twin.Name + " has only just been blacklisted"}, nil
		}
		return nil, nil
	})
}
