package valkeyload

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"
)

// Writer appends to lists, so that no later write can hide one that was lost.
// Write number n adds n to key n modulo the number of keys.
type Writer struct {
	cluster *Cluster
	client  valkey.Client
	keys    int
	// acknowledged tells, for each write so far, whether it was.
	acknowledged []bool
	// failures counts the errors by their text.
	failures map[string]int
}

func (w *Writer) key(n int) string { return "key-" + strconv.Itoa(n%w.keys) }

// batch is how many commands are sent together, when loading and verifying.
const batch = 5000

// Load makes that many keys, which must be a multiple of 5,000.
func (v *Cluster) Load(keys int) *Writer {
	w := &Writer{cluster: v, client: v.client(), keys: keys, failures: map[string]int{}}
	for len(w.acknowledged) < w.keys {
		w.write(batch)
	}
	require.False(v.t, slices.Contains(w.acknowledged, false), "a write failed before anything had moved")
	return w
}

func (w *Writer) write(count int) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	commands := make([]valkey.Completed, count)
	for i := range commands {
		n := len(w.acknowledged) + i
		commands[i] = w.client.B().Rpush().Key(w.key(n)).Element(strconv.Itoa(n)).Build()
	}
	for _, result := range w.client.DoMulti(ctx, commands...) {
		w.acknowledged = append(w.acknowledged, result.Error() == nil)
		if err := result.Error(); err != nil {
			w.failures[err.Error()]++
		}
	}
}

// During writes for as long as the work takes, and requires that nine writes in ten succeed.
func (w *Writer) During(work func()) {
	writes, failed := w.Despite(work)
	require.Less(w.cluster.t, failed, writes/10, "the cluster must go on serving")
}

// Despite is During for work that kills servers. It returns how many writes there were, and how many of those failed.
func (w *Writer) Despite(work func()) (writes, failed int) {
	before := len(w.acknowledged)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for pace := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-pace:
				w.write(20)
			}
		}
	}()
	func() {
		defer func() { close(stop); <-stopped }()
		work()
	}()

	writes = len(w.acknowledged) - before
	failed = len(slices.DeleteFunc(slices.Clone(w.acknowledged[before:]), func(acknowledged bool) bool { return acknowledged }))
	w.cluster.t.Logf("%d writes, of which %d failed: %v", writes, failed, w.failures)
	clear(w.failures)
	require.Less(w.cluster.t, failed, writes, "the writer never got through")
	return writes, failed
}

// Verify reads everything back: each acknowledged write must be there, and no write twice.
func (w *Writer) Verify() {
	for n, times := range w.readBack() {
		if times > 1 || times == 0 && w.acknowledged[n] {
			require.Failf(w.cluster.t, "a write was lost or repeated", "write %d is in %s %d times", n, w.key(n), times)
		}
	}
}

// Lost reads everything back, and counts the acknowledged writes that are missing.
func (w *Writer) Lost() (lost int) {
	for n, times := range w.readBack() {
		if times == 0 && w.acknowledged[n] {
			lost++
		}
	}
	return lost
}

// readBack uses a new client, and returns how often it found each write.
func (w *Writer) readBack() []int {
	v := w.cluster
	reader := v.client()
	found := make([]int, len(w.acknowledged))
	for first := 0; first < w.keys; first += batch {
		commands := make([]valkey.Completed, batch)
		for i := range commands {
			commands[i] = reader.B().Lrange().Key(w.key(first + i)).Start(0).Stop(-1).Build()
		}
		for _, result := range reader.DoMulti(v.t.Context(), commands...) {
			writes, err := result.AsIntSlice()
			require.NoError(v.t, err)
			for _, n := range writes {
				found[n]++
			}
		}
	}
	return found
}
