package service_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/service"
)

func TestAStandbyTakesOverWithoutBeingWoken(t *testing.T) {
	servers := bustest.Start(t, 1)
	servers.Service("planner")
	first, second := bus.Key{Name: "first"}, bus.Key{Name: "second"}
	replica := func(keys ...bus.Key) (worked <-chan bus.Key, stop func()) {
		passes := make(chan bus.Key, len(keys))
		loop := &service.Loop{Name: "work", Wanted: func(bus.Key) bool { return true }, Reconcile: func(_ context.Context, key bus.Key) (time.Duration, error) {
			passes <- key
			return 0, nil
		}}
		return passes, run(t, servers, service.Parts{Loops: []*service.Loop{loop}, Tasks: []func(context.Context, *bus.Conn) error{
			func(context.Context, *bus.Conn) error {
				loop.WakeAll(keys)
				return nil
			},
		}})
	}
	holder, stopHolder := replica(first)
	require.Equal(t, first, <-holder)
	standby, _ := replica(first, second)
	require.Equal(t, second, <-standby)

	stopHolder()
	select {
	case key := <-standby:
		require.Equal(t, first, key)
	case <-time.After(bus.KnownFor * 3 / 4):
		t.Fatal("the key was left until its claim is next read")
	}
}
