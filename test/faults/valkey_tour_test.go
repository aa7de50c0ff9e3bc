//go:build faults

package faults

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/valkeyload"
	"github.com/handover-dev/handover/test/sandbox"
)

const swappedKeys = 10_000

// The twin of a cancelled swap is used again, and the member that it swaps out comes back as a twin in its turn.
func TestValkeySwapsAMember(t *testing.T) {
	t.Parallel()
	s := shared.Get(t)
	v := valkeyload.Start(t, s, 3, 1)
	writer := v.Load(swappedKeys)
	const member = "valkey-1"
	twin := s.TwinOf(t, v.Namespace, "valkey", member, "other")
	requireRole := func(pod, role string) {
		t.Helper()
		require.Equal(t, role, strings.Fields(v.Ask(pod, "role"))[0], "the role of %s", pod)
	}
	requireOut := func(pod string) {
		t.Helper()
		require.Equal(t, "0", v.Ask(pod, "dbsize"), "the keys of %s", pod)
		require.Contains(t, v.Ask(pod, "cluster", "info"), "cluster_known_nodes:1\r")
		v.AwaitPrimaries(3)
	}
	hold := func() string {
		t.Helper()
		id := s.Hold(t, v.Namespace, member, twin)
		requireRole(member, "master")
		requireRole(twin, "slave")
		return id
	}

	writer.WatchCopies(func() {
		writer.During(func() {
			id := hold()
			s.MustRun(t, "handover", "-n", v.Namespace, "cancel", id)
			op := s.Follow(t, v.Namespace, id, events.Cancelled, nil)
			require.Contains(t, strings.Join(op.Plan.Warnings, "\n"), "Valkey lists "+twin+" as a replica before the commit")
			requireOut(twin)

			id = hold()
			s.Do(t, events.Complete(v.Namespace, id), events.Succeeded)
			s.Follow(t, v.Namespace, id, events.Succeeded, nil)
			requireRole(twin, "master")
			requireOut(member)

			s.Do(t, events.Swap(v.Namespace, twin, member), events.Succeeded)
			requireRole(member, "master")
			requireOut(twin)
		})
	})
	writer.Verify()
}

func TestValkeyReplacesAPrimaryWithoutReplicas(t *testing.T) {
	t.Parallel()
	s := shared.Get(t)
	v := valkeyload.Start(t, s, 3, 0, sandbox.Set("DataCluster", "Delete", "spec", "volumes", "whenScaled"))
	writer := v.Load(swappedKeys)
	before, oldID := v.Claims(), v.CLI(1, "cluster", "myid")

	writer.WatchCopies(func() {
		writer.During(func() { s.Do(t, events.Replace(v.Namespace, "valkey-1"), events.Succeeded) })
	})
	v.AwaitPrimaries(3)
	writer.Verify()

	require.NotEqual(t, oldID, v.CLI(1, "cluster", "myid"))
	after := v.Claims()
	require.Len(t, after, len(before), "the stand-in's claim is gone")
	for name, uid := range before {
		require.Equal(t, name == "data-valkey-1", after[name] != uid, "whether %s is new", name)
	}
}
