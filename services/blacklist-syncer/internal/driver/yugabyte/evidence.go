package yugabyte

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte/rpc"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Prove looks twice. The sources cannot be read at one instant, but if they all
// agree twice, under one leader and one run of the server, none was read too early.
func (y *yugabyte) Prove(ctx context.Context, member driver.Member) (driver.Proof, error) {
	return withLeader(ctx, y, func(leader *master) (proof driver.Proof, err error) {
		var runs [2]rpc.Instance
		for i := range runs {
			v, err := look(ctx, leader)
			if err != nil {
				return proof, err
			}
			member, err := y.current(v.servers, member)
			if err != nil {
				return proof, err
			}
			if proof, err = y.newInquiry(ctx, leader, v).prove(ctx, member); err != nil || proof.Doubt != nil {
				return proof, err
			}
			server, _ := v.server(member.ID)
			runs[i] = server.Instance
		}
		if runs[0] != runs[1] {
			return driver.Proof{Doubt: doubt("MemberRestarted", "", "%s restarted while it was being looked at", member.Name)}, nil
		}
		proof.Evidence = append(proof.Evidence, fmt.Sprintf("all of this held twice in a row under master %s/%s", leader.pod.Namespace, leader.pod.Name))
		return proof, nil
	})
}

// inquiry is a view, with the further sources that are asked only about a member that looks empty.
type inquiry struct {
	*yugabyte
	view
	completion   func() (rpc.Completion, error)
	webBlacklist func() ([]rpc.HostPort, error)
}

func (y *yugabyte) newInquiry(ctx context.Context, leader *master, v view) inquiry {
	return inquiry{
		yugabyte:     y,
		view:         v,
		completion:   sync.OnceValues(func() (rpc.Completion, error) { return leader.GetLoadMoveCompletion(ctx) }),
		webBlacklist: sync.OnceValues(func() ([]rpc.HostPort, error) { return leader.web.blacklist(ctx, v.config.ClusterUUID) }),
	}
}

// A witness says what it saw, or why it doubts that the member is empty.
type witness func(context.Context, driver.Member) (seen string, doubt *events.Blocker, err error)

func (q inquiry) prove(ctx context.Context, member driver.Member) (driver.Proof, error) {
	witnesses := []witness{q.sameServer, q.onBlacklist, q.inNoRaftConfig, q.reportedEmpty, q.saysItIsEmpty, q.restReplicated, q.moveComplete}
	if member.ID == "" {
		witnesses = []witness{q.sameServer, q.restReplicated, q.othersHoldAll}
	}
	var proof driver.Proof
	for _, witness := range witnesses {
		seen, doubt, err := witness(ctx, member)
		if err != nil || doubt != nil {
			proof.Doubt = doubt
			return proof, err
		}
		proof.Evidence = append(proof.Evidence, seen)
	}
	if !slices.Contains(proof.Evidence, emptyByItsOwnWord) {
		proof.KeepVolumes = "no tablet server answered for " + member.Name + ", so nothing shows what it has on disk"
	}
	return proof, nil
}

func doubt(reason, remedy, format string, args ...any) *events.Blocker {
	return &events.Blocker{Reason: reason, Rule: events.ProvenEmpty, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

// sameServer makes sure that the other witnesses speak of the server that would be stopped.
func (q inquiry) sameServer(_ context.Context, member driver.Member) (string, *events.Blocker, error) {
	switch server, found, err := q.serverOf(q.servers, member.Name); {
	case err != nil:
		return "", nil, err
	case !found:
		return "the master knows no tablet server at pod " + member.Name, nil, nil
	case server.UUID != member.ID:
		replaced := doubt("MemberReplaced", "ask again",
			"pod %s runs tablet server %s, which it did not when the operation was planned", member.Name, server.UUID)
		if member.Stays { // An evacuation outlasts its operation, and must not end those that follow.
			replaced.Remedy = "restore it and evacuate it again"
			return "", replaced, nil
		}
		return "", nil, (*driver.Abort)(replaced)
	}
	return fmt.Sprintf("pod %s is tablet server %s", member.Name, member.ID), nil, nil
}

// onBlacklist matters because a server that is empty but not listed may be given a tablet at any moment.
func (q inquiry) onBlacklist(_ context.Context, member driver.Member) (string, *events.Blocker, error) {
	onPage, err := q.webBlacklist()
	if err != nil {
		return "", nil, err
	}
	for _, address := range q.addressesOf(member) {
		if q.config.Blacklists(address) && slices.Contains(onPage, address) {
			return fmt.Sprintf("%s is on the blacklist in version %d of the cluster config", address, q.config.Version), nil, nil
		}
	}
	missing := doubt("NotBlacklisted", "if this lasts, find out who keeps removing the entry", "%s is not on the blacklist", member.Name)
	return "", cmp.Or(q.lifted(member), missing), nil
}

func (q inquiry) inNoRaftConfig(_ context.Context, member driver.Member) (string, *events.Blocker, error) {
	if n := q.persisted[member.ID]; n > 0 {
		return "", stillHolds(member, n), nil
	}
	return fmt.Sprintf("it is in none of the %d tablets' persisted Raft configurations", len(q.tablets)), nil, nil
}

func (q inquiry) reportedEmpty(_ context.Context, member driver.Member) (string, *events.Blocker, error) {
	n, listed := q.reported[member.ID]
	switch server, _ := q.server(member.ID); {
	case n > 0:
		return "", stillHolds(member, n), nil
	case !listed && server.Alive:
		return "", doubt("ServerNotReported", "", "the master's /api/v1/tablet-servers leaves out %s", member.Name), nil
	}
	return "the master leader counts no tablet on it", nil, nil
}

const emptyByItsOwnWord = "the tablet server itself lists no tablet that is not shut down"

// saysItIsEmpty asks the pod itself, the one source that does not go through the master.
func (q inquiry) saysItIsEmpty(ctx context.Context, member driver.Member) (string, *events.Blocker, error) {
	n, err := q.countTablets(ctx, q.view, member)
	switch server, _ := q.server(member.ID); {
	case err == nil && n == 0:
		return emptyByItsOwnWord, nil, nil
	case err == nil:
		return "", doubt("TabletsRemain", "if this lasts, see /tablets on that server's web port",
			"the master counts no tablet on %s, but the server itself lists %d", member.Name, n), nil
	case driver.IsFault(err):
		return "", nil, err
	case server.Alive:
		return "", unreachable(member, err), nil
	}
	return "the tablet server is down, by the master's account and ours", nil, nil
}

func unreachable(member driver.Member, err error) *events.Blocker {
	return doubt("MemberUnreachable", "let the syncer reach its RPC port, or wait until the master calls it dead",
		"the master calls %s alive, but it does not answer: %v", member.Name, err)
}

func (y *yugabyte) countTablets(ctx context.Context, v view, member driver.Member) (int64, error) {
	pod, _ := y.cluster.Pod(member.Name)
	addresses := v.addressesOf(member)
	if pod.IP == "" || len(addresses) == 0 {
		return 0, fmt.Errorf("pod %s is not running", member.Name)
	}
	timeout := dialTimeout
	if server, _ := v.server(member.ID); !up(server) {
		timeout = deadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := y.dialer.dialRPC(ctx, pod, addresses[0].Port)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return conn.CountTablets(ctx)
}

func (q inquiry) restReplicated(context.Context, driver.Member) (string, *events.Blocker, error) {
	return "no tablet is leaderless or under-replicated, and every replica's server is up and has reported", q.unhealthy(), nil
}

// moveComplete hears the master's own figure. That covers the whole blacklist,
// so it may fall short by as much as the other listed servers hold, and no more.
func (q inquiry) moveComplete(_ context.Context, member driver.Member) (string, *events.Blocker, error) {
	completion, err := q.completion()
	if err != nil {
		return "", nil, err
	}
	var others int64
	for _, server := range q.servers {
		if server.UUID != member.ID && q.blacklisted(server) {
			others += q.holds(server.UUID)
		}
	}
	switch {
	case completion.Percent >= 100 && completion.Remaining == 0:
		return "the master reports the move 100% complete, with 0 remaining", nil, nil
	case completion.Remaining > 0 && completion.Remaining <= others:
		return fmt.Sprintf("other blacklisted servers hold all %d replicas that the master has yet to move", completion.Remaining), nil, nil
	}
	return "", doubt("MoveNotConfirmed", "a master withholds its figure for two minutes after it takes the lead",
		"the master reports the move %.0f%% complete, with %d of %d remaining", completion.Percent, completion.Remaining, completion.Total), nil
}

// othersHoldAll is the evidence for a pod that never registered. That no server bears its name proves
// nothing, for it may have registered under a name that we cannot tell. So each server must be traced to another pod.
func (q inquiry) othersHoldAll(ctx context.Context, member driver.Member) (string, *events.Blocker, error) {
	if untraced := q.untraced(ctx, member.Name); untraced != nil {
		untraced.Remedy += ", then cancel the operation and ask again"
		return "", untraced, nil
	}
	return "every tablet server is known to be another pod", nil, nil
}

// untraced names a tablet server that could be the pod's.
func (q inquiry) untraced(ctx context.Context, pod string) *events.Blocker {
	for _, server := range q.servers {
		if (server.Alive || q.holds(server.UUID) > 0) && !q.isAnotherPod(ctx, server, pod) {
			return doubt("UnknownMember", setHostTemplate, "no tablet server is known to be pod %s, but it could be the one at %s", pod, server.Address())
		}
	}
	return nil
}

func (q inquiry) isAnotherPod(ctx context.Context, server rpc.TabletServer, name string) bool {
	for _, pod := range q.cluster.Pods {
		if _, found, _ := q.serverOf([]rpc.TabletServer{server}, pod.Name); found {
			return pod.Name != name
		}
	}
	pod, err := q.cluster.Reach.Resolve(ctx, server.Address().Host)
	return err == nil && (pod.Name != name || pod.Namespace != q.cluster.Namespace)
}
