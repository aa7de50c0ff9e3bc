package report

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
)

const (
	syncPoll = 100 * time.Millisecond
	// lagPatience is how long the cache or the mirror may trail another replica's write before that is worth a live read.
	lagPatience = 250 * time.Millisecond
)

// reporter publishes the facts of one kind.
type reporter[T any, P kube.Object[T]] struct {
	env      service.Env
	kind     facts.Kind[T, P]
	informer cache.SharedInformer
	stored   *bus.Table[P]
	lagging  service.Patience
	// deleted has the UID of each object whose deletion the watch has just told of.
	deleted sync.Map
}

func (r *reporter[T, P]) reconcile(ctx context.Context, key bus.Key) (time.Duration, error) {
	if !r.informer.HasSynced() {
		return syncPoll, nil
	}
	told, _ := r.deleted.LoadAndDelete(key)
	deleted, _ := told.(types.UID)
	item, _, err := r.informer.GetStore().GetByKey(cache.NamespacedNameAsObjectName(key).String())
	if err != nil {
		return 0, err
	}
	cached, _ := item.(P)
	seen := r.kind.Of(cached)

	row, _ := r.stored.Row(key)
	if same(row.Value, seen) {
		r.lagging.Reset(key)
		return 0, nil
	}
	if seen != nil && (row.Value == nil || newer(seen, row.Value)) {
		if err := r.publish(ctx, key, seen, row.Sequence); !errors.Is(err, bus.ErrConflict) {
			r.lagging.Reset(key)
			return 0, err
		}
	}
	if seen != nil && row.Value != nil {
		if wait := r.lagging.Wait(key, r.env.Clock.Now(), lagPatience); wait > 0 {
			return wait, nil
		}
	}
	return 0, r.settle(ctx, key, seen, deleted)
}

// settle is for when the cache cannot show that it is ahead: after a deletion, a race with another replica, or a restore of etcd.
func (r *reporter[T, P]) settle(ctx context.Context, key bus.Key, seen P, deleted types.UID) error {
	stored, sequence, err := r.kind.Last(ctx, r.env.Bus, key)
	if err != nil || same(stored, seen) {
		return err
	}
	if seen == nil && deleted != "" && stored.GetUID() == deleted {
		return r.publish(ctx, key, nil, sequence)
	}
	live, err := kube.Find[T, P](ctx, r.env.Kube, key)
	if err != nil || same(stored, r.kind.Of(live)) {
		return err
	}
	return r.publish(ctx, key, r.kind.Of(live), sequence)
}

func (r *reporter[T, P]) publish(ctx context.Context, key bus.Key, fact P, after uint64) error {
	msg, err := r.kind.Message(ctx, key, fact)
	if err != nil {
		return err
	}
	_, err = r.env.Bus.Append(ctx, msg, after)
	return err
}

// same ignores the resourceVersion, so that a change in a field that was trimmed away publishes nothing.
func same[T any, P kube.Object[T]](a, b P) bool {
	if a == nil || b == nil {
		return a == b
	}
	twin := *a
	P(&twin).SetResourceVersion(b.GetResourceVersion())
	return equality.Semantic.DeepEqual(P(&twin), b)
}

func newer[T any, P kube.Object[T]](a, b P) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order > 0
}
