package owner

import (
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Agones' issue 4142.
func TestAThousandJoinsAtOnceFillOneServerExactly(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, func(s *v1alpha1.FleetSpec) {
		s.Counters = map[string]v1alpha1.InitialCounter{"players": {Capacity: 1000}}
	})
	r.start()
	r.await(1, 0)
	join := anyArena
	join.Selectors = []events.ServerSelector{{State: events.ServerAllocated}, {}}
	join.Counters = map[string]events.CounterChange{"players": {Add: 1}}
	servers, _ := r.burst(join, 1000, 1000, func(int) {})
	require.Len(t, servers, 1)
	_, err := r.allocate(join)
	require.ErrorIs(t, err, events.ErrEmpty)
}

// stalling is a clock that stops whoever reads it while it is locked, as a paused process is stopped.
type stalling struct {
	sync.RWMutex
	lost time.Duration
}

func (s *stalling) Now() time.Time {
	s.RLock()
	defer s.RUnlock()
	return time.Now().Add(s.lost)
}

func (s *stalling) Since(t time.Time) time.Duration { return s.Now().Sub(t) }

// Agones' issue 4408.
func TestRequestsThatExpiredWhileTheOwnerWasStalledAllocateNothing(t *testing.T) {
	t.Parallel()
	r, clock := newRig(t, 3, nil), &stalling{}
	r.clock = clock
	r.start()
	r.await(3, 0)
	answers, err := r.user.SubscribeSync(nats.NewInbox())
	require.NoError(t, err)

	func() {
		clock.Lock()
		defer clock.Unlock()
		for range 100 {
			request := anyArena
			request.ID, request.TimeoutMillis = events.NewAllocationID(), 1000
			msg, err := request.Message(t.Context())
			require.NoError(t, err)
			msg.Reply = answers.Subject
			require.NoError(t, r.user.PublishMsg(msg))
		}
		require.NoError(t, r.user.Flush())
		clock.lost = 5 * time.Second
	}()

	for range 100 {
		msg, err := answers.NextMsg(bustest.Patience)
		require.NoError(t, err)
		answer, err := events.ReadAllocation(msg)
		require.NoError(t, err)
		require.ErrorIs(t, answer.Err(), events.ErrExpired)
	}
	r.await(3, 0)
}

func TestEveryServerOfACrowdIsToldThoughNobodyComesAfter(t *testing.T) {
	t.Parallel()
	const crowd = 100
	r := newRig(t, crowd, nil)
	replica := r.start()
	r.await(crowd, 0)
	var watches []<-chan wire.ServerView
	for _, pod := range r.awaitPods(crowd) {
		views, stop := replica.Watch(wire.RefPod(pod))
		defer stop()
		require.Equal(t, events.ServerReady, (<-views).Server.State)
		watches = append(watches, views)
	}
	r.burst(anyArena, crowd, crowd, func(int) {})
	for _, views := range watches {
		select {
		case view := <-views:
			require.Equal(t, events.ServerAllocated, view.Server.State)
		case <-time.After(bustest.Patience):
			require.Fail(t, "a server was not told")
		}
	}
}
