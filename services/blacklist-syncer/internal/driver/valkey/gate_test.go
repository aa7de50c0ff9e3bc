package valkey

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/driver"
)

var paperSwap = driver.Swap{Source: driver.Member{Name: "valkey-0"}, Twin: driver.Member{Name: "valkey-1"}}

// paperCluster has one primary with keys, its idle twin, and that many other servers.
func paperCluster(others int) *model {
	m := &model{}
	for range 2 + others {
		m.addServer()
	}
	source, twin := m.servers[0], m.servers[1]
	source.slots, source.keys = slots{{0, totalSlots - 1}}, 7
	twin.pod.Idle, twin.replica, twin.follows, twin.linkUp = true, true, source.id, true
	return m
}

// Valkey elects a replica that has never synced if cluster-replica-validity-factor is 0.
func TestAnElectedTwinPassesTheGateOnlyWithKeys(t *testing.T) {
	m := paperCluster(0)
	had := m.topology().assign(paperSwap, 0)
	twin := m.servers[1]
	twin.replica, twin.follows, twin.slots = false, "", m.servers[0].slots
	m.servers = m.servers[1:]

	blockers := newSwapping(m.topology(), paperSwap, had, 0).compare().Blockers
	require.Len(t, blockers, 1)
	require.Equal(t, "TwinEmpty", blockers[0].Reason)

	twin.keys = 7
	require.Empty(t, newSwapping(m.topology(), paperSwap, had, 0).compare().Blockers)
}

func TestAnIdleServerIsNoPartOfTheShape(t *testing.T) {
	m := paperCluster(1)
	m.servers[2].pod.Idle = true
	l := newLayout(m.topology(), 0, []driver.Member{{Name: "valkey-0"}}, nil)
	require.Equal(t, 1, l.copies)
	require.Nil(t, l.next(), "growth found a use for an idle server")
}

func TestAReplicaLeftFollowingTheOldPrimaryIsPointedAtTheNew(t *testing.T) {
	m := paperCluster(1)
	source, twin, sibling := m.servers[0], m.servers[1], m.servers[2]
	sibling.replica, sibling.follows, sibling.linkUp = true, source.id, true
	had := m.topology().assign(paperSwap, 0)
	twin.replica, twin.follows, twin.slots, twin.keys, twin.pod.Idle = false, "", source.slots, 7, false
	source.replica, source.follows, source.slots, source.linkUp, source.pod.Idle = true, twin.id, nil, true, true

	mend := []pair{{sibling, twin}}
	require.Equal(t, mend, newSwapping(m.topology(), paperSwap, had, 0).handOver().follow)
	require.Equal(t, mend, newLayout(m.topology(), 0, nil, []driver.Member{paperSwap.Source}).next().follow)

	unaware := m.topology()
	sibling.peers[1].slots = nil
	require.Nil(t, unaware.straighten(), "it turns by itself when it hears of the failover")
}

func TestTheAssignmentOfALargeClusterFits(t *testing.T) {
	m := paperCluster(0)
	large := m.topology()
	for i := range 1000 {
		large.members = append(large.members, &server{conn: &conn{}, node: node{id: fmt.Sprintf("%040d", i)}})
	}
	recorded, err := json.Marshal(large.assign(paperSwap, 0))
	require.NoError(t, err)
	require.LessOrEqual(t, len(recorded), driver.MaxAssignment)
}
