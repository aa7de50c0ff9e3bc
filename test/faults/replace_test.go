//go:build faults

package faults

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestAReplacementOutlivesThePlannerAndTheBus(t *testing.T) {
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream")
	verify := streamload.Live(t, s, namespace, load)

	id := s.Send(t, events.Replace(namespace, "store-1")).ID
	s.AtEachStep(t, namespace, id, events.Succeeded, s.KillService(t, "planner"))
	s.RequireEndedOnce(t, namespace, id)
	requireNoStandIn(t, s, namespace)

	id = s.Send(t, events.Replace(namespace, "store-2")).ID
	s.Until(t, namespace, id, sandbox.AtStep(events.StepForgotten))
	// With no syncer, the operation cannot end before the wipe.
	require.NoError(t, s.Kill(t.Context(), "blacklist-syncer"))
	require.NoError(t, s.Wipe(t.Context(), sandbox.NATS))
	require.NoError(t, s.Start(t.Context(), "blacklist-syncer"))
	op := s.Follow(t, namespace, id, events.Succeeded, nil)
	require.Contains(t, op.Events[0].Message, "after its record was lost")
	requireNoStandIn(t, s, namespace)
	verify()
}

func requireNoStandIn(t *testing.T, s *sandbox.Sandbox, namespace string) {
	t.Helper()
	require.Empty(t, s.MustRun(t, "kubectl", "get", "statefulsets,pods,persistentvolumeclaims", "-n", namespace, "-l", v1alpha1.StandInLabel, "-o=name"))
}
