package yugabyte

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
)

func (y *yugabyte) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	return withLeader(ctx, y, func(leader *master) ([]driver.Draining, error) {
		v, err := look(ctx, leader)
		if err != nil {
			return nil, err
		}
		return y.drain(ctx, leader, v, excluded, nil)
	})
}

// drain also takes the released entries off the blacklist.
func (y *yugabyte) drain(ctx context.Context, leader *master, v view, excluded []driver.Member, released []rpc.HostPort) (_ []driver.Draining, err error) {
	excluded = slices.Clone(excluded)
	for i, member := range excluded {
		if excluded[i], err = y.current(v.servers, member); err != nil {
			return nil, err
		}
	}
	// All go in with one write, so that no tablet moves from one leaver to another.
	if v.config, err = editBlacklist(ctx, leader, v.config, v.missingEntries(excluded), released); err != nil {
		return nil, err
	}

	verdict := v.check(excluded)
	inquiry := y.newInquiry(ctx, leader, v)
	progress := make([]driver.Draining, len(excluded))
	for i, member := range excluded {
		progress[i] = driver.Draining{Synced: v.excludes(member), Holds: v.holds(member.ID)}
		if progress[i].Holds > 0 {
			progress[i].Pending = cmp.Or(v.lifted(member), verdict.Refusal, verdict.Wait, stillHolds(member, progress[i].Holds))
			continue
		}
		proof, err := inquiry.prove(ctx, member)
		if err != nil {
			return nil, err
		}
		progress[i].Pending = proof.Doubt
		// A pod with no tablet server has no address to list, and can be given nothing.
		progress[i].Synced = progress[i].Synced || proof.Doubt == nil
	}
	return progress, nil
}

func (v view) missingEntries(excluded []driver.Member) []rpc.HostPort {
	var entries []rpc.HostPort
	for _, member := range excluded {
		server, known := v.server(member.ID)
		switch {
		case member.Foreign: // an entry of ours, beside theirs or in its place, would never be removed
		case known && v.sharedAddress(server) != nil:
		default:
			entries = append(entries, entriesOf(v.servers, member)...)
		}
	}
	return entries
}

// addressesOf returns the addresses by which the master would match the member to the blacklist.
func (v view) addressesOf(member driver.Member) []rpc.HostPort {
	if server, known := v.server(member.ID); known {
		return server.Addresses()
	}
	return entriesOf(nil, member)
}

func (v view) excludes(member driver.Member) bool {
	return v.config.Blacklists(v.addressesOf(member)...)
}

// lifted objects if the member's entry was someone else's, and is gone.
func (v view) lifted(member driver.Member) *events.Blocker {
	if !member.Foreign || v.excludes(member) {
		return nil
	}
	return driver.ExclusionLifted(member, "run yb-admin change_blacklist ADD "+member.Address)
}

func stillHolds(member driver.Member, tablets int64) *events.Blocker {
	return &events.Blocker{
		Reason:  "TabletsRemain",
		Rule:    events.ProvenEmpty,
		Message: fmt.Sprintf("%s still holds %s", member.Name, words.Count(tablets, "tablet")),
		Remedy:  "if that does not fall, see /tasks on the master's web port, and whether a tablespace ties them to this server's zone",
	}
}
