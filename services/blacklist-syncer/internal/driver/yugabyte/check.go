package yugabyte

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
)

func (y *yugabyte) Check(ctx context.Context, excluded []driver.Member) (driver.Verdict, error) {
	return withLeader(ctx, y, func(leader *master) (driver.Verdict, error) {
		v, err := look(ctx, leader)
		if err != nil {
			return driver.Verdict{}, err
		}
		masters, err := leader.ListMasters(ctx)
		if err != nil {
			return driver.Verdict{}, err
		}

		if v.config, err = y.withoutIdle(v); err != nil {
			return driver.Verdict{}, err
		}
		verdict := v.check(excluded)
		if verdict.Refusal == nil && verdict.Wait == nil {
			if verdict.Wait, err = y.outOfReach(ctx, v, excluded); err != nil {
				return driver.Verdict{}, err
			}
		}
		for _, peer := range masters {
			if _, err := y.locate(ctx, peer); driver.IsFault(err) {
				verdict.Warnings = append(verdict.Warnings, "the operation will pause if another master takes the lead: "+err.Error())
			}
		}
		return verdict, nil
	})
}

// withoutIdle returns the config as if the idle pods were blacklisted, so that no plan counts on them.
func (y *yugabyte) withoutIdle(v view) (rpc.Config, error) {
	var entries []rpc.HostPort
	for _, pod := range y.cluster.Pods {
		if server, found, _ := y.serverOf(v.servers, pod.Name); found && pod.Idle {
			entries = append(entries, server.Address())
		}
	}
	return v.config.WithBlacklist(entries, nil)
}

// outOfReach names a live server that does not answer. Once blacklisted, it could be neither proven empty nor readmitted.
func (y *yugabyte) outOfReach(ctx context.Context, v view, members []driver.Member) (*events.Blocker, error) {
	for _, member := range members {
		if server, _ := v.server(member.ID); !server.Alive {
			continue
		}
		if _, err := y.countTablets(ctx, v, member); driver.IsFault(err) {
			return nil, err
		} else if err != nil {
			return unreachable(member, err), nil
		}
	}
	return nil, nil
}

// check says whether the servers that stay can take all that the excluded ones hold.
func (v view) check(excluded []driver.Member) driver.Verdict {
	for uuid := range v.persisted {
		if _, known := v.server(uuid); !known { // a new leader's list is too short to refuse by
			return driver.Verdict{Wait: v.unhealthy()}
		}
	}

	var verdict driver.Verdict
	leaving := map[string][]rpc.TabletServer{} // by placement
	for _, member := range excluded {
		if server, known := v.server(member.ID); known {
			verdict.Refusal = cmp.Or(verdict.Refusal, v.sharedAddress(server))
			leaving[server.Placement] = append(leaving[server.Placement], server)
		}
	}
	for _, placement := range slices.Sorted(maps.Keys(leaving)) {
		room := v.checkPlacement(leaving[placement])
		verdict.Refusal = cmp.Or(verdict.Refusal, room.Refusal)
		verdict.Wait = cmp.Or(verdict.Wait, room.Wait)
		verdict.Warnings = append(verdict.Warnings, room.Warnings...)
	}
	verdict.Wait = cmp.Or(verdict.Wait, v.balancerOff())
	if verdict.Refusal != nil {
		verdict.Wait = nil
	}
	return verdict
}

// sharedAddress objects if blacklisting the server would blacklist another with it.
func (v view) sharedAddress(server rpc.TabletServer) *events.Blocker {
	for _, other := range v.servers {
		if other.UUID != server.UUID && up(other) && up(server) && slices.Contains(other.Addresses(), server.Address()) {
			return &events.Blocker{
				Reason:  "SharedAddress",
				Rule:    events.KeepReplication,
				Message: fmt.Sprintf("tablet servers %s and %s both have the address %s, so a blacklist entry would empty both", server.UUID, other.UUID, server.Address()),
				Remedy:  "give each server its own --server_broadcast_addresses",
			}
		}
	}
	return nil
}
