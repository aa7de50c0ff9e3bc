package yugabyte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/words"
)

// maxFollowerLag is a few of Raft's heartbeats.
const maxFollowerLag = 2 * time.Second

// Spare does not stop at the master's pages. They show a server as well for
// a while after it has stopped, and again from the moment that it is back.
func (y *yugabyte) Spare(ctx context.Context, pod string) (driver.Absence, error) {
	return withLeader(ctx, y, func(leader *master) (absence driver.Absence, err error) {
		v, err := look(ctx, leader)
		if err != nil {
			return absence, err
		}
		self, registered, err := y.serverOf(v.servers, pod)
		if err != nil {
			return absence, err
		}
		if absence.Doubt = v.unhealthyBesides(self.UUID); absence.Doubt != nil {
			return absence, nil
		}
		if absence.Doubt, err = y.peersStarted(ctx, v, pod); err != nil || absence.Doubt != nil {
			return absence, err
		}

		switch sole := v.soleTablets(self.UUID); {
		case !registered:
			absence.Doubt = y.newInquiry(ctx, leader, v).untraced(ctx, pod)
		case len(sole) > 0: // The master would say no on their account, whatever the other tablets' state.
			absence.SoleCopy = words.Count(len(sole), "tablet")
		default:
			absence.Doubt, err = followersCaughtUp(ctx, leader, self, pod)
		}
		return absence, err
	})
}

// peersStarted asks the tablet servers in all other pods at once.
func (y *yugabyte) peersStarted(ctx context.Context, v view, pod string) (*events.Blocker, error) {
	doubts := make([]*events.Blocker, len(y.cluster.Pods))
	var asking sync.WaitGroup
	defer asking.Wait()
	for i, peer := range y.cluster.Pods {
		server, found, err := y.serverOf(v.servers, peer.Name)
		if err != nil {
			return nil, err
		}
		if found && peer.Name != pod && v.holds(server.UUID) > 0 {
			asking.Go(func() { doubts[i] = y.started(ctx, v, peer, server) })
		}
	}
	asking.Wait()
	return cmp.Or(doubts...), nil
}

// started doubts unless the server itself says that it runs every tablet in which it votes.
func (y *yugabyte) started(ctx context.Context, v view, pod driver.Pod, server rpc.TabletServer) *events.Blocker {
	running, err := y.runningTablets(ctx, pod, server)
	if err != nil {
		return &events.Blocker{
			Reason: "MemberUnreachable", Rule: events.KeepReplication,
			Message: fmt.Sprintf("the master calls %s alive, but it does not answer: %v", pod.Name, err),
			Remedy:  "look at its pod, and let the syncer reach its RPC port",
		}
	}
	starting := slices.DeleteFunc(slices.Clone(v.tablets), func(t tablet) bool { return running[t.ID] || !t.hasVoter(server.UUID) })
	if len(starting) == 0 {
		return nil
	}
	return &events.Blocker{
		Reason: "TabletsStarting", Rule: events.KeepReplication,
		Message: fmt.Sprintf("%s has yet to start %s", pod.Name, words.Count(len(starting), "tablet")),
		Remedy:  "if this lasts, see /tablets on that server's web port",
	}
}

func (y *yugabyte) runningTablets(ctx context.Context, pod driver.Pod, server rpc.TabletServer) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.SpareTimeout/2)
	defer cancel()
	conn, err := y.dialer.dialRPC(ctx, pod, server.Address().Port)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.RunningTablets(ctx)
}

// followersCaughtUp is the one source that sees lag, and the servers of other DataClusters. Older releases lack it.
func followersCaughtUp(ctx context.Context, leader *master, self rpc.TabletServer, pod string) (*events.Blocker, error) {
	err := leader.AreNodesSafeToTakeDown(ctx, self.UUID, maxFollowerLag)
	if refusal, ok := errors.AsType[*rpc.MasterError](err); ok && !refusal.Passing() {
		return &events.Blocker{
			Reason: "ReplicaBehind", Rule: events.KeepReplication,
			Message: fmt.Sprintf("the master says that %s is not safe to take down: %s", pod, refusal.Message),
			Remedy:  "if this lasts, see the metric follower_lag_ms of the other tablet servers",
		}, nil
	}
	if rpc.IsNoSuchMethod(err) {
		return nil, nil
	}
	return nil, err
}
