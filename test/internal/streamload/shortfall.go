package streamload

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/test/sandbox"
)

// Shortfall returns a probe, for measuring where a [Watcher] would fail: whether a replicated stream is on fewer servers than it should be.
func Shortfall(s *sandbox.Sandbox, namespace string) func(context.Context) bool {
	w := &Watcher{sandbox: s, namespace: namespace, client: s.HTTP(), last: map[types.UID]copies{}, names: map[types.UID]string{}}
	return func(ctx context.Context) bool {
		return w.ask(ctx) == nil && slices.ContainsFunc(Streams, func(stream Stream) bool {
			holders := 0
			for _, has := range w.last {
				if _, ok := has[stream.Name]; ok {
					holders++
				}
			}
			return stream.Replicas > 1 && holders < stream.Replicas
		})
	}
}
