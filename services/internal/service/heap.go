package service

import (
	"context"
	"runtime"

	"github.com/handover-dev/handover/services/internal/bus"
)

// headroom counts as memory in use, and the collector lets as much garbage pile up as there is of that.
const headroom = 32 << 20

// Headroom is a task for a service whose work comes in bursts. With a small heap, each would be held up by collections.
// It costs up to twice the headroom.
func Headroom(ctx context.Context, _ *bus.Conn) error {
	if ctx.Err() != nil {
		return nil
	}
	reserved := make([]byte, headroom)
	<-ctx.Done()
	runtime.KeepAlive(reserved)
	return nil
}
