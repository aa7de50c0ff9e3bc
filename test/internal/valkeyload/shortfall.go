package valkeyload

import (
	"context"
	"maps"
	"slices"
)

// Shortfall returns a probe, for measuring where [Writer.WatchCopies] would fail: whether a slot is on fewer pods than it should be.
func (w *Writer) Shortfall() func(context.Context) bool {
	watch := w.newWatch()
	w.cluster.t.Cleanup(watch.close)
	return func(ctx context.Context) bool {
		now, err := watch.sweep(ctx)
		return err == nil && slices.ContainsFunc(slices.Collect(maps.Values(now)), func(pods map[string]bool) bool { return len(pods) < watch.Copies })
	}
}
