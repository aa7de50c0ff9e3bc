package service

import (
	"k8s.io/client-go/util/workqueue"

	"github.com/handover-dev/handover/services/internal/bus"
)

// newFairQueue returns a work queue in which namespaces take turns, so that the backlog of one does not hold up another.
func newFairQueue(retries workqueue.TypedRateLimiter[bus.Key]) workqueue.TypedRateLimitingInterface[bus.Key] {
	fair := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[bus.Key]{Queue: &turns{keys: map[string][]bus.Key{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(retries, workqueue.TypedRateLimitingQueueConfig[bus.Key]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[bus.Key]{Queue: fair}),
	})
}

// turns implements [workqueue.Queue], whose caller locks.
type turns struct {
	namespaces []string // those that have keys, next first
	keys       map[string][]bus.Key
	count      int
}

func (t *turns) Push(key bus.Key) {
	if len(t.keys[key.Namespace]) == 0 {
		t.namespaces = append(t.namespaces, key.Namespace)
	}
	t.keys[key.Namespace] = append(t.keys[key.Namespace], key)
	t.count++
}

func (t *turns) Pop() bus.Key {
	namespace := t.namespaces[0]
	keys := t.keys[namespace]
	if t.namespaces = t.namespaces[1:]; len(keys) == 1 {
		delete(t.keys, namespace)
	} else {
		t.namespaces, t.keys[namespace] = append(t.namespaces, namespace), keys[1:]
	}
	t.count--
	return keys[0]
}

func (t *turns) Len() int { return t.count }

func (*turns) Touch(bus.Key) {}
