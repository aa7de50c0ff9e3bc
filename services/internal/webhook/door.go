package webhook

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A path is replaced at the first of these ages if it was called, and otherwise at the second. They bound the worth of one that has leaked.
	pathLifetime, idlePathLifetime = 5 * time.Minute, 24 * time.Hour
	// pathOverlap is for every API server to learn of a new path.
	pathOverlap = 30 * time.Second
	readTimeout = 5 * time.Second
)

// door lets in only callers that know the webhook's path, which is random and kept in its configuration.
// An API server does not prove who it is, and any pod that could call a webhook could ask for a shrink, or hoard permits.
//
// The path changes, because the API server quotes it to every writer whose call fails. That writer's
// next try is a call. A path that nobody calls is kept for longer, so that a settled cluster is left alone.
type door[H Hook] struct {
	kube          client.Reader
	clock         clock.PassiveClock
	configuration string
	name          string

	known atomic.Pointer[sighting]
	// called is the newest path on which this replica has let someone in.
	called  atomic.Pointer[string]
	reading sync.Mutex
	// reads counts those that have begun.
	reads atomic.Uint64
}

// sighting is what one replica knows of the paths. Its times are that replica's own (rule NoForeignClocks).
type sighting struct {
	paths
	// first and last are when the current path was seen.
	first, last time.Time
	// inherited says that the current path is older than this replica, so it may have been quoted while none answered.
	inherited bool
}

func (d *door[H]) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !d.opens(r.URL.Path) {
			d.catchUp(r.Context()) // Another replica may have just chosen the path.
		}
		if !d.opens(r.URL.Path) {
			http.NotFound(w, r)
			return
		}
		if current := d.known.Load().current; r.URL.Path == current {
			d.called.Store(&current)
		}
		next.ServeHTTP(w, r)
	})
}

func (d *door[H]) opens(path string) bool {
	known, now := d.known.Load(), d.clock.Now()
	if known == nil || now.Sub(known.last) >= pathOverlap {
		return false // Another replica may have retired both since.
	}
	is := func(secret string) bool {
		return secret != "" && subtle.ConstantTimeCompare([]byte(path), []byte(secret)) == 1
	}
	return is(known.current) || is(known.previous) && now.Sub(known.first) < pathOverlap
}

// due returns the paths that the configuration should have now. Call it after a read.
func (d *door[H]) due() paths {
	known := d.known.Load()
	lifetime := idlePathLifetime
	if ptr.Deref(d.called.Load(), "") == known.current {
		lifetime = pathLifetime
	}
	switch age := d.clock.Since(known.first); {
	case known.current == "":
		return paths{current: newPath(d.name)}
	case known.previous != "" && age < pathOverlap:
		return known.paths // A third path would shut out an API server that still calls the first.
	case known.inherited || age >= lifetime:
		return paths{current: newPath(d.name), previous: known.current}
	}
	return paths{current: known.current}
}

// read returns the configuration, or nil, and notes its paths.
func (d *door[H]) read(ctx context.Context) (*configuration[H], error) {
	d.reading.Lock()
	defer d.reading.Unlock()
	return d.readLocked(ctx)
}

// catchUp shares one read among all who wait for it, so that calls to wrong paths cannot hold up one to a new path.
func (d *door[H]) catchUp(ctx context.Context) {
	arrived := d.reads.Load()
	d.reading.Lock()
	defer d.reading.Unlock()
	if d.reads.Load() == arrived {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer cancel()
		_, _ = d.readLocked(ctx) // The door stays shut, and the next Configure reports the cause.
	}
}

func (d *door[H]) readLocked(ctx context.Context) (*configuration[H], error) {
	d.reads.Add(1)
	stored, _ := emptyConfiguration[H]()
	err := d.kube.Get(ctx, client.ObjectKey{Name: d.configuration}, stored.Object)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading %s: %w", d, err)
	}
	known, now := d.known.Load(), d.clock.Now()
	seen := &sighting{paths: stored.paths(), first: now, last: now, inherited: known == nil}
	if known != nil && known.current == seen.current {
		seen.first, seen.inherited = known.first, known.inherited
	}
	d.known.Store(seen)
	if missing := err != nil; missing {
		return nil, nil
	}
	return &stored, nil
}

// String names the configuration.
func (d *door[H]) String() string {
	_, kind := emptyConfiguration[H]()
	return kind + " " + d.configuration
}
