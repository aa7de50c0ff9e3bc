package simulation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// background is the goroutines of a real watcher: its informers and its heartbeat. Each of their calls waits
// for the scheduler, which lets them all come to rest before its next move. So a seed orders them too.
type background struct {
	world *world
	stop  context.CancelFunc

	mu      sync.Mutex
	errands []*errand
	streams []*stream
}

// errand is a call that waits for its move. Its name gives it a place in the order.
type errand struct {
	name string
	do   func()
}

// stream is a watch. It has been given the changes up to its version.
type stream struct {
	*watch.RaceFreeFakeWatcher
	kind    string
	version int
}

type backgroundKey struct{}

func backgroundOf(ctx context.Context) *background {
	b, _ := ctx.Value(backgroundKey{}).(*background)
	return b
}

func (r *replica) startBackground() {
	r.background = &background{world: r.world}
	ctx, stop := context.WithCancel(context.WithValue(context.Background(), backgroundKey{}, r.background))
	r.background.stop = stop
	for _, task := range r.parts.Tasks {
		go task(ctx, nil) //nolint:errcheck // They end only with their context.
	}
	synctest.Wait()
}

func (b *background) run(ctx context.Context, name string, do func() error) error {
	done := make(chan error, 1)
	b.mu.Lock()
	b.errands = append(b.errands, &errand{name, func() { done <- do() }})
	b.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *background) offer(a *agenda) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !a.due(b.world.watcher.heldUntil) {
		return
	}
	slices.SortStableFunc(b.errands, func(x, y *errand) int { return cmp.Compare(x.name, y.name) })
	for i, e := range b.errands {
		a.add(func() {
			b.errands = slices.Delete(b.errands, i, i+1)
			e.do()
		})
	}
	log := b.world.api.log
	for _, s := range b.streams {
		for s.version < len(log) && kindOf(cmp.Or(log[s.version].after, log[s.version].before)) != s.kind {
			s.version++
		}
		if s.version < len(log) {
			a.add(func() { s.deliver(log[s.version]) })
		}
	}
}

func (s *stream) deliver(change written[client.Object]) {
	switch s.version++; {
	case change.before == nil:
		s.Add(clone(change.after))
	case change.after == nil:
		gone := clone(change.before)
		gone.SetResourceVersion(strconv.Itoa(s.version))
		s.Delete(gone)
	default:
		s.Modify(clone(change.after))
	}
}

// Watch is for informers, which fall back to a list when they are refused a stream of all that exists.
func (c kubeClient) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	raw := new(client.ListOptions).ApplyOptions(options).Raw
	version, err := strconv.Atoi(raw.ResourceVersion)
	if raw.SendInitialEvents != nil || err != nil {
		return nil, errors.New("a watch must follow a list")
	}
	b, s := backgroundOf(ctx), &stream{watch.NewRaceFreeFake(), strings.TrimSuffix(kindOf(list), "List"), version}
	return s, b.run(ctx, "watch "+s.kind, func() error {
		b.streams = append(b.streams, s)
		return nil
	})
}
