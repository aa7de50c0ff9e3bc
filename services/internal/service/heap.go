package service

import (
	"context"
	"runtime"

	"github.com/handover-dev/handover/services/internal/bus"
)

// headroom is garbage that may pile up beyond the usual, which is as much again as is in use.
const headroom = 32 << 20

// Headroom is a task for a service whose work comes in bursts. With a small heap, each would be held up by collections.
// The memory that it reserves is never touched, so only the garbage takes room.
func Headroom(ctx context.Context, _ *bus.Conn) error {
	reserved := make([]byte, headroom)
	<-ctx.Done()
	runtime.KeepAlive(reserved)
	return nil
}
