//go:build faults

package outages

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/tap"
	"github.com/handover-dev/handover/test/sandbox"
)

// Nobody sends these requests again, so one that the crash lost would never end.
func TestACrashWhileABurstIsAccepted(t *testing.T) {
	t.Parallel()
	s := newStage(t, sandbox.Options{})
	js, err := jetstream.New(s.Bus(t))
	require.NoError(t, err)
	for name, marker := range map[string]string{"amid the write": "Nats-Batch-Sequence: 3\r", "at its commit": "Nats-Batch-Commit", "at the requests' removal": "STREAM.PURGE.HANDOVER_REQUESTS"} {
		for _, arrives := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, which arrives: %t", name, arrives), func(t *testing.T) {
				u := &user{stage: s, t: t, client: s.Operations(t), namespace: s.Namespace(t)}
				require.NoError(t, s.Kill(t.Context(), "planner"))
				var requests []events.Request
				for i := range 8 {
					request, err := u.client.Send(t.Context(), events.Scale(u.namespace, fmt.Sprint("absent-", i), 3))
					require.NoError(t, err)
					requests = append(requests, request)
				}

				var crashed atomic.Pointer[tap.Write]
				s.taps.JudgeBy(func(w tap.Write) bool {
					if at := crashed.Load(); at != nil {
						return w.From != at.From || w.Connected.After(at.Connected)
					}
					if !strings.Contains(w.Target+w.Body, marker) {
						return true
					}
					crashed.Store(&w)
					assert.NoError(t, s.Kill(t.Context(), "planner"))
					assert.NoError(t, s.Launch(t.Context(), "planner"))
					return arrives
				})
				defer s.taps.JudgeBy(nil)
				require.NoError(t, s.Launch(t.Context(), "planner"))

				u.await("every request to be answered and removed", func(ctx context.Context) error {
					for _, request := range requests {
						if op, err := u.client.Get(ctx, u.namespace, request.ID); err != nil || !op.Ended() {
							return fmt.Errorf("%s has not ended (%w)", request.ID, err)
						}
					}
					return isEmpty(ctx, js, events.RequestStream)
				})
				require.NotNil(t, crashed.Load(), "there was no such write")
				for _, request := range requests {
					s.RequireEndedOnce(t, u.namespace, request.ID)
				}
				require.NoError(t, isEmpty(t.Context(), js, events.DeadStream))
			})
		}
	}
}

func isEmpty(ctx context.Context, js jetstream.JetStream, name string) error {
	stream, err := js.Stream(ctx, name)
	if err == nil && stream.CachedInfo().State.Msgs > 0 {
		return fmt.Errorf("%s has %d messages", name, stream.CachedInfo().State.Msgs)
	}
	return err
}
