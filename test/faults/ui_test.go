//go:build faults

package faults

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/browser"
	"github.com/handover-dev/handover/test/internal/served"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/sandbox"
)

// The page watches real services, and the loss of all that the bus holds. docs/ui.png is its picture "map".
func TestThePageOutlastsTheBus(t *testing.T) {
	const servers, sessions = 30, 13
	chromium, s := browser.Start(t), sandbox.New(t, sandbox.Options{})
	require.NoError(t, s.ApplyExample(t.Context(), sandbox.Demo, "jetstream"))
	require.NoError(t, s.ApplyExample(t.Context(), "games", "fleet",
		sandbox.Set("Fleet", int64(servers), "spec", "replicas"), sandbox.Set("Fleet", "Distributed", "spec", "scheduling"), sandbox.Set("Fleet", "Pod", "spec", "readiness"),
		sandbox.Set("Fleet", []any{map[string]any{"name": "idle", "image": "idle"}}, "spec", "template", "spec", "containers")))
	streamload.Fill(t, s, sandbox.Demo, load)
	s.AwaitFleet(t, "games", "arena", servers, 0)
	for range sessions {
		_, err := s.Operations(t).Allocate(t.Context(), events.AllocationRequest{Namespace: "games", Fleet: "arena"})
		require.NoError(t, err)
	}
	tab := chromium.Open(t, served.Start(t, s.Command(context.Background(), "handover", "ui")).URL)
	figures := fmt.Sprintf("Game servers %d %d in session", servers, sessions)
	tab.Sees(".figures", "Nodes 6 6 ready Members 5 5 serving "+figures)

	// A member that is warming holds the shrink up, once the data has moved.
	require.NoError(t, s.Apply(t.Context(), sandbox.Demo,
		`{"apiVersion": "handover.dev/v1alpha1", "kind": "AvailabilityBudget", "metadata": {"name": "store"}, "spec": {"selector": {}, "maxUnavailable": 1}}`))
	s.MustRun(t, "kubectl", "-n", sandbox.Demo, "annotate", "pod", "store-1", "handover.dev/min-ready-seconds=3600")
	tab.Sees(".node .member", "store-1 warming")
	shrink := events.Scale(sandbox.Demo, "store", 3)
	shrink.ID = "shrink-1"
	s.Send(t, shrink)
	tab.Sees("aside", `scale store to 3 waiting .*store-4 \d+ of \d+ .*rule OneBudget`)
	tab.Photograph("map")
	tab.Press("3")
	tab.Sees("main", "none may go .*Warming store-1 ")
	tab.Photograph("budgets")

	s.MustRun(t, "kubectl", "-n", sandbox.Demo, "annotate", "pod", "store-1", "handover.dev/min-ready-seconds-")
	tab.Press("2")
	s.Follow(t, sandbox.Demo, shrink.ID, events.Succeeded, nil)
	tab.Sees(".timeline h1 + .pill", "succeeded")
	tab.Sees(".irreversible", "deleted data-store-4 irreversible on the evidence of .*deleted data-store-3 irreversible on the evidence of")
	tab.Photograph("timeline")

	require.NoError(t, s.Wipe(t.Context(), sandbox.NATS))
	tab.Sees("main", "No operations yet")
	tab.Press("1")
	tab.Sees(".figures", "Nodes 6 6 ready Members 3 3 serving")
	tab.Sees("#pulse", "Live")
}
