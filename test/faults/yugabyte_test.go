//go:build faults

package faults

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/yugabytesim"
	"github.com/handover-dev/handover/test/sandbox"
)

// This runs against the YugabyteDB simulator, a stand-in.
func TestYugabyteMemberIsReplacedAndComesBackAtItsOldAddress(t *testing.T) {
	t.Parallel()
	s := shared.Get(t)
	namespace := s.Example(t, "yugabyte")
	universe := s.Universe(t, namespace)
	universe.Set(`{"moveInterval": "20ms", "deadAfter": "1s"}`)
	universe.Await("the tablets", func(now yugabytesim.Truth) bool { return now.Tablets > 0 && now.Idle })
	const member = "yb-tserver-1"
	uuid := func() string {
		survey := s.DataCluster(t, namespace, "yugabyte").Status.Members
		return survey[slices.IndexFunc(survey, func(m v1alpha1.MemberStatus) bool { return m.Name == member })].ID
	}
	before := uuid()

	id := s.Send(t, events.Replace(namespace, member)).ID
	s.Follow(t, namespace, id, events.Succeeded, func(events.Progress) { require.Zero(t, universe.Truth().Short) })
	after := universe.Await("the balancer to rest", func(now yugabytesim.Truth) bool { return now.Idle })
	require.Empty(t, after.Harm)
	require.Empty(t, after.Blacklist)
	require.Len(t, after.Replicas, 5, "the masters have forgotten the stand-in")
	require.Positive(t, after.Replicas[sandbox.YugabyteHost(namespace, member)])
	require.NotEqual(t, before, uuid())
}
