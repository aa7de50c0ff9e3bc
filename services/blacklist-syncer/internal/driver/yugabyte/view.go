package yugabyte

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/words"
)

// maxSilence is many missed heartbeats, and well short of the minute for which the master still says "alive".
const maxSilence = 15 * time.Second

// view is one look at the universe through its leader. Its methods do no I/O.
type view struct {
	config          rpc.Config
	servers         []rpc.TabletServer
	balancerEnabled bool

	tablets []tablet
	// Replicas by server UUID: in the persisted Raft configurations, and in the leader's memory.
	persisted, reported map[string]int64

	leaderless, underReplicated []string
}

func look(ctx context.Context, leader *master) (v view, err error) {
	if v.config, err = leader.GetMasterClusterConfig(ctx); err != nil {
		return v, err
	}
	if v.servers, err = leader.ListTabletServers(ctx); err != nil {
		return v, err
	}
	if v.tablets, err = leader.web.tablets(ctx); err != nil {
		return v, err
	}
	v.persisted = map[string]int64{}
	for _, t := range v.tablets {
		for _, r := range t.Replicas {
			v.persisted[r.Server]++
		}
	}
	if v.reported, err = leader.web.loads(ctx, v.servers); err != nil {
		return v, err
	}
	// Replication is read after the counts, because a count also falls when a replica is dropped with no replacement.
	if v.leaderless, err = leader.web.leaderless(ctx); err != nil {
		return v, err
	}
	if v.underReplicated, err = leader.web.underReplicated(ctx); err != nil {
		return v, err
	}
	// Only a leader answers this, so the pages above were not relayed by a follower.
	v.balancerEnabled, err = leader.GetLoadBalancerState(ctx)
	return v, err
}

func (v view) server(uuid string) (rpc.TabletServer, bool) {
	i := slices.IndexFunc(v.servers, func(s rpc.TabletServer) bool { return s.UUID == uuid })
	if i < 0 {
		return rpc.TabletServer{}, false
	}
	return v.servers[i], true
}

func (v view) holds(uuid string) int64 { return max(v.persisted[uuid], v.reported[uuid]) }

func (v view) blacklisted(server rpc.TabletServer) bool {
	return v.config.Blacklists(server.Addresses()...)
}

func up(server rpc.TabletServer) bool { return server.Alive && server.Silent < maxSilence }

// unhealthy says why the universe is not fully replicated, or why that cannot be told yet.
func (v view) unhealthy() *events.Blocker { return v.unhealthyBesides("") }

// unhealthyBesides leaves out the troubles of one server, and of the tablets that have no other.
func (v view) unhealthyBesides(excused string) *events.Blocker {
	blocker := func(reason, message, remedy string) *events.Blocker {
		return &events.Blocker{Reason: reason, Rule: events.KeepReplication, Message: message, Remedy: remedy}
	}
	// The master's own pages count the replicas of a dead server as good.
	var down, unheard []string
	for uuid := range v.persisted {
		switch server, known := v.server(uuid); {
		case !known:
			unheard = append(unheard, uuid)
		case uuid == excused:
		case !up(server):
			down = append(down, server.Address().Host)
		case v.reported[uuid] == 0 && !v.blacklisted(server):
			unheard = append(unheard, server.Address().Host)
		}
	}
	slices.Sort(down)
	slices.Sort(unheard)

	sole := v.soleTablets(excused)
	leaderless := slices.DeleteFunc(slices.Clone(v.leaderless), func(id string) bool { return slices.Contains(sole, id) })

	switch short := v.shortTablets(); {
	case len(down) > 0:
		return blocker("ServerDown", "tablets have replicas on servers that are down: "+some(down),
			"bring them back, or wait until YugabyteDB has replaced their replicas, which starts after 15 minutes")
	case len(unheard) > 0:
		return blocker("ServerNotReported", "tablets have replicas on servers that have not reported to the master leader: "+some(unheard),
			"this passes soon after a master failover, if those servers are running")
	case len(leaderless) > 0:
		return blocker("Leaderless", fmt.Sprintf("no leader for %s: %s", words.Count(len(leaderless), "tablet"), some(leaderless)),
			"see /tablet-replication on the master's web port")
	case len(short) > 0:
		return blocker("UnderReplicated", fmt.Sprintf("too few replicas of %s: %s", words.Count(len(short), "tablet"), some(short)),
			"wait for the load balancer, and see /tablet-replication on the master's web port")
	}
	return nil
}

func (v view) balancerOff() *events.Blocker {
	if v.balancerEnabled {
		return nil
	}
	return &events.Blocker{
		Reason:  "BalancerDisabled",
		Message: "YugabyteDB's load balancer is disabled, so no tablet moves",
		Remedy:  "run yb-admin set_load_balancer_enabled 1",
	}
}
