//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/valkeyload"
	"github.com/handover-dev/handover/test/sandbox"
)

// The phases after each of which a twin is killed.
var twinPhases = []events.StepName{events.StepCopying, events.StepCopied, events.StepCommitted, events.StepEmptied}

func TestValkeySwapsAndReplacesWhileKilled(t *testing.T) {
	s := shared.Get(t)
	for _, victim := range []string{"swap-coordinator", "blacklist-syncer", "twin"} {
		t.Run(victim, func(t *testing.T) {
			v := valkeyload.Start(t, s, 3, 1)
			writer := v.Load(swappedKeys)
			run := func(request events.Request) {
				hit := s.KillService(t, victim)
				if victim == "twin" {
					hit = s.KillTwin(t, v.Namespace, "valkey", twinPhases...)
				}
				writer.WatchCopies(func() {
					writer.Despite(func() {
						id := s.Send(t, request).ID
						s.AtEachStep(t, v.Namespace, id, events.Succeeded, hit)
						s.RequireEndedOnce(t, v.Namespace, id)
					})
				})
				require.NoError(t, s.AwaitReady(t.Context()))
				v.AwaitPrimaries(3)
				writer.Verify()
			}
			run(events.Replace(v.Namespace, "valkey-2"))
			run(events.Swap(v.Namespace, "valkey-1", s.TwinOf(t, v.Namespace, "valkey", "valkey-1", "other")))
		})
	}
}

// The source is frozen, so that its node does not start it again.
func TestValkeySwapOutlivesItsSource(t *testing.T) {
	s := shared.Get(t)
	v := valkeyload.Start(t, s, 3, 1)
	writer := v.Load(swappedKeys)
	const replica = 4
	source := fmt.Sprint("valkey-", replica)
	twin := s.TwinOf(t, v.Namespace, "valkey", source, "other")

	writer.Despite(func() {
		id := s.Hold(t, v.Namespace, source, twin)
		require.NoError(t, s.SignalPod(t.Context(), v.Namespace, source, syscall.SIGSTOP))
		s.Send(t, events.Complete(v.Namespace, id))
		s.Follow(t, v.Namespace, id, events.Succeeded, nil)
	})
	v.AwaitPrimaries(3)
	writer.Verify()

	require.NoError(t, s.SignalPod(t.Context(), v.Namespace, source, syscall.SIGCONT))
	sandbox.Eventually(t, "the source, which is back, to be emptied", func(context.Context) error {
		if keys := v.CLI(replica, "dbsize"); keys != "0" {
			return errors.New("it has " + keys + " keys")
		}
		return nil
	})
	v.AwaitPrimaries(3)
}
