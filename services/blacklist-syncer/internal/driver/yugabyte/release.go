package yugabyte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
)

func (y *yugabyte) Clear(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	return withLeader(ctx, y, func(leader *master) (*events.Blocker, error) {
		if !member.Returns {
			return y.clear(ctx, leader, member)
		}
		v, err := look(ctx, leader)
		if err != nil {
			return nil, err
		}
		if held := v.holds(member.ID); held > 0 {
			return nil, driver.StillHolds(member, words.Count(held, "tablet"))
		}
		// Its new server has the same host, and is to wait on the blacklist like any twin.
		if recorded, err := rpc.ParseHostPort(member.Address); err == nil && y.namesPod(recorded.Host, member.Name) {
			return nil, nil
		}
		return y.clear(ctx, leader, member)
	})
}

func (y *yugabyte) clear(ctx context.Context, leader *master, member driver.Member) (*events.Blocker, error) {
	config, err := leader.GetMasterClusterConfig(ctx)
	if err != nil {
		return nil, err
	}
	servers, err := leader.ListTabletServers(ctx)
	if err != nil {
		return nil, err
	}
	if member, err = y.current(servers, member); err != nil {
		return nil, err
	}

	server, known := view{servers: servers}.server(member.ID)
	if server.Alive {
		return stillCalledAlive(member), nil
	}
	// The master forgets only a server that is still blacklisted, so this comes first.
	if known {
		if err := removeServer(ctx, leader, member.ID); err != nil {
			return nil, err
		}
	}
	_, err = editBlacklist(ctx, leader, config, nil, ours(servers, member))
	return nil, err
}

// stillCalledAlive is why an entry outlasts its pod: without it, the master would send tablets to a server that is gone.
func stillCalledAlive(member driver.Member) *events.Blocker {
	return &events.Blocker{
		Reason:  "NotYetDead",
		Rule:    events.KeepReplication,
		Message: fmt.Sprintf("%s stays on the blacklist while the master calls it alive", member.Name),
		Remedy:  "the master calls it dead a minute after its last heartbeat",
	}
}

// removeServer only tidies the master's list, so a master that cannot or will not do it holds nothing up.
func removeServer(ctx context.Context, leader *master, uuid string) error {
	err := leader.RemoveTabletServer(ctx, uuid)
	if refusal, ok := errors.AsType[*rpc.MasterError](err); ok && !refusal.Passing() || rpc.IsNoSuchMethod(err) {
		return nil
	}
	return err
}

func (y *yugabyte) Admit(ctx context.Context, joining, excluded []driver.Member) (*events.Blocker, error) {
	return withLeader(ctx, y, func(leader *master) (*events.Blocker, error) {
		v, err := look(ctx, leader)
		if err != nil {
			return nil, err
		}

		var waiting *events.Blocker
		var remove []rpc.HostPort
		for _, member := range joining {
			entries := ours(v.servers, member)
			if server, _ := v.server(member.ID); server.Alive && v.config.Blacklists(entries...) {
				if waiting != nil {
					continue // A round has no time to wait for a second silent server.
				}
				if _, err := y.countTablets(ctx, v, member); err != nil {
					waiting = unreachable(member, err)
					waiting.Rule = events.KeepReplication
					continue
				}
			}
			remove = append(remove, entries...)
		}
		if v.config, err = editBlacklist(ctx, leader, v.config, v.missingEntries(excluded), remove); err != nil {
			return nil, err
		}

		for _, member := range joining {
			server, found, err := y.serverOf(v.servers, member.Name)
			if err != nil {
				return nil, err
			}
			waiting = cmp.Or(waiting, v.joining(member, server, found))
		}
		return waiting, nil
	})
}

// joining says what a member lacks to be a full one. The load balancer evens out the rest by itself.
func (v view) joining(member driver.Member, server rpc.TabletServer, found bool) *events.Blocker {
	switch {
	case member.Foreign, found && server.UUID == member.ID && !server.Alive:
		return nil // it is as we found it
	case !found || !up(server):
		return notJoined(member)
	case v.blacklisted(server):
		return v.blacklistedByOthers(member, server)
	case v.holds(server.UUID) == 0 && v.balancerEnabled && v.neighbourCanShare(server):
		return &events.Blocker{
			Reason:  "NoTabletsYet",
			Message: fmt.Sprintf("the load balancer has given %s no tablet yet", member.Name),
			Remedy:  "if this lasts, see /tasks on the master's web port",
		}
	}
	return nil
}

func notJoined(member driver.Member) *events.Blocker {
	return &events.Blocker{
		Reason:  "NotJoined",
		Message: fmt.Sprintf("no live tablet server has registered from pod %s", member.Name),
		Remedy:  "see its log; with TLS, the chart makes certificates only for the replicas that Helm knows of",
	}
}

func (v view) blacklistedByOthers(member driver.Member, server rpc.TabletServer) *events.Blocker {
	addresses := server.Addresses()
	entry := addresses[slices.IndexFunc(addresses, func(a rpc.HostPort) bool { return v.config.Blacklists(a) })]
	return &events.Blocker{
		Reason:  "BlacklistedByOthers",
		Rule:    events.OnlyOurs,
		Message: fmt.Sprintf("%s gets no tablets, because of a blacklist entry that Handover did not make", member.Name),
		Remedy:  "if the entry is stale, run " + ybAdminRemove(entry),
	}
}

func (v view) neighbourCanShare(server rpc.TabletServer) bool {
	return slices.ContainsFunc(v.servers, func(other rpc.TabletServer) bool {
		return other.Placement == server.Placement && other.Location == server.Location && v.holds(other.UUID) > 1
	})
}
