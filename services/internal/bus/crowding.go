package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Crowding returns the namespaces that are about to fill a stream for all others: once it is
// four fifths full, those with over a quarter of its messages. The filter ends in ">", whose first token is the namespace.
func (c *Conn) Crowding(ctx context.Context, filter string) (map[string]bool, error) {
	name := streamOf(filter)
	stream, err := call(ctx, c, name, func(ctx context.Context) (jetstream.Stream, error) { return c.js.Stream(ctx, name) })
	if err != nil {
		return nil, fmt.Errorf("reading stream %s: %w", name, err)
	}
	info := stream.CachedInfo()
	if limit := info.Config.MaxBytes; limit <= 0 || info.State.Bytes < uint64(limit)/5*4 {
		return nil, nil
	}
	// This may list some hundred thousand subjects, and so outlast a call's usual time.
	if info, err = stream.Info(ctx, jetstream.WithSubjectFilter(filter)); err != nil {
		return nil, fmt.Errorf("listing the subjects of stream %s: %w", name, err)
	}
	messages, crowding := map[string]uint64{}, map[string]bool{}
	for subject, count := range info.State.Subjects {
		namespace := namespaceIn(filter, subject)
		if messages[namespace] += count; messages[namespace] > info.State.Msgs/4 {
			crowding[namespace] = true
		}
	}
	return crowding, nil
}
