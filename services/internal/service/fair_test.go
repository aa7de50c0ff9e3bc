package service

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/workqueue"

	"github.com/handover-dev/handover/services/internal/bus"
)

func TestNamespacesTakeTurnsOnAWorkQueue(t *testing.T) {
	queue := newFairQueue(workqueue.DefaultTypedItemBasedRateLimiter[bus.Key]())
	defer queue.ShutDown()
	for _, name := range []string{"a1", "a2", "a3", "a2", "b1", "a4", "b2", "c1"} {
		queue.Add(bus.Key{Namespace: name[:1], Name: name})
	}
	var served []string
	for queue.Len() > 0 {
		key, _ := queue.Get()
		queue.Done(key)
		served = append(served, key.Name)
	}
	require.Equal(t, []string{"a1", "b1", "c1", "a2", "b2", "a3", "a4"}, served)
}
