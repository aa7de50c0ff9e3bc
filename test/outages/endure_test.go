//go:build faults

package outages

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/tap"
	"github.com/handover-dev/handover/test/internal/wait"
)

// An outage begins while a write is on its way. What it returns lets it last, and ends it.
type outage func(ctx context.Context, m *moment) (last func() error, _ error)

// moment is what an outage knows.
type moment struct {
	tap.Write
	// holding, if an outage sets it, keeps the write back until the outage is over.
	holding bool
	// overtaken is set once another replica has written to the same subject, and done once the user has all that they asked for.
	overtaken, done atomic.Bool
}

// hinders lets an outage last until it has turned down fifty more calls, or the user has got by. It must have turned down one.
func (m *moment) hinders(ctx context.Context, turnedDown *atomic.Int64, before int64) error {
	if err := await(ctx, "calls to be turned down", func() bool { return turnedDown.Load() > before+50 || m.done.Load() }); err != nil {
		return err
	}
	if turnedDown.Load() == before {
		return errors.New("no call met the outage")
	}
	return nil
}

// awaitTakeover lets an outage last until another replica has taken over, which one must.
func (m *moment) awaitTakeover(ctx context.Context) error {
	err := await(ctx, "another replica", func() bool { return m.overtaken.Load() || m.done.Load() })
	if err == nil && !m.overtaken.Load() {
		return errors.New("no other replica took over")
	}
	return err
}

func await(ctx context.Context, what string, happened func() bool) error {
	return wait.For(ctx, what, func(context.Context) error {
		if happened() {
			return nil
		}
		return errors.New("not yet")
	})
}

// A cue sees each write of a scenario. It says whether the outage begins now, and by which write to NATS its owner is known.
type cue func(tap.Write) (owners tap.Write, now bool)

func midway(c scenario) cue {
	return func(w tap.Write) (tap.Write, bool) { return w, c.midway.MatchString(w.Target + w.Body) }
}

// firstOrder is the syncer's first call that changes a member. That tap cannot tell replicas apart, so its last result names it.
func firstOrder(scenario) cue {
	var result atomic.Pointer[tap.Write]
	return func(w tap.Write) (tap.Write, bool) {
		if strings.HasPrefix(w.From, "blacklist-syncer") && strings.HasPrefix(w.Target, "handover.result.") {
			result.Store(&w)
		}
		if last := result.Load(); last != nil && w.To == tap.DataSystem {
			return *last, true
		}
		return w, false
	}
}

func (s stage) endure(t *testing.T, begin outage) { s.endureFrom(t, scenarios, midway, begin) }

func (s stage) endureFrom(t *testing.T, some []scenario, cueOf func(scenario) cue, begin outage) {
	s.play(t, some, func(t *testing.T, c scenario) func() {
		cue := cueOf(c)
		var struck atomic.Pointer[moment]
		var lasting sync.WaitGroup
		t.Cleanup(lasting.Wait)
		lasting.Add(1)
		over := sync.OnceFunc(lasting.Done)
		t.Cleanup(func() {
			if struck.CompareAndSwap(nil, &moment{}) {
				over()
			}
		})
		s.taps.JudgeBy(func(w tap.Write) bool {
			if m := struck.Load(); m != nil && w.Target == m.Target && w.From != m.From {
				m.overtaken.Store(true)
			}
			owners, now := cue(w)
			m := &moment{Write: owners}
			if !now || !struck.CompareAndSwap(nil, m) {
				return true
			}
			last, err := begin(t.Context(), m)
			go func() {
				defer over()
				if assert.NoError(t, err) {
					assert.NoError(t, last())
				}
			}()
			if m.holding {
				lasting.Wait()
			}
			return true
		})
		return func() {
			require.NotNil(t, struck.Load(), "the outage never began")
			struck.Load().done.Store(true)
			lasting.Wait()
		}
	})
}
