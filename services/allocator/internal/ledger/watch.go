package ledger

import (
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
)

type watcher struct {
	uid   string
	views chan wire.ServerView
}

// View returns a pod's server as the book has it, with no Server if it has none.
func (b *Book) View(pod wire.PodRef) wire.ServerView {
	b.mu.RLock()
	defer b.mu.RUnlock()
	view := wire.ServerView{Version: b.ledger.Sequence}
	if server := b.ledger.Servers[pod.Name]; isOf(server, string(pod.UID)) {
		view.Server = server
	}
	return view
}

func isOf(server *events.GameServer, uid string) bool {
	return server != nil && (server.UID == "" || server.UID == uid)
}

// Watch gives a server as the book has it, if it does, and then whenever it changes. The channel holds only the latest.
func (b *Book) Watch(pod wire.PodRef) (views <-chan wire.ServerView, stop func()) {
	w := &watcher{uid: string(pod.UID), views: make(chan wire.ServerView, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[pod.Name] = append(b.watchers[pod.Name], w)
	w.offer(wire.ServerView{Version: b.ledger.Sequence, Server: b.ledger.Servers[pod.Name]})
	return w.views, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.watchers[pod.Name] = slices.DeleteFunc(b.watchers[pod.Name], func(other *watcher) bool { return other == w })
		if len(b.watchers[pod.Name]) == 0 {
			delete(b.watchers, pod.Name)
		}
	}
}

// tell needs the lock. An entry can change a server twice under one version, so only its last state is told.
func (b *Book) tell(server *events.GameServer) {
	if server == nil {
		return
	}
	if last := b.ledger.Servers[server.Name]; last != nil && last != server {
		return
	}
	for _, w := range b.watchers[server.Name] {
		if view := (wire.ServerView{Version: b.ledger.Sequence, Server: server}); b.holding {
			b.held = append(b.held, heldView{w, view, b.clock.Now()})
		} else {
			w.offer(view)
		}
	}
}

type heldView struct {
	to    *watcher
	view  wire.ServerView
	since time.Time
}

// TellHeld gives the watchers what [Writer.AppendQuietly] has kept from them.
func (b *Book) TellHeld() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tellHeld(0)
	b.holding = false
}

func (b *Book) tellHeld(age time.Duration) {
	now := b.clock.Now()
	b.held = slices.DeleteFunc(b.held, func(held heldView) bool {
		due := now.Sub(held.since) >= age
		if due {
			held.to.offer(held.view)
		}
		return due
	})
}

// offer never blocks, as the book's lock makes it the only sender.
func (w *watcher) offer(view wire.ServerView) {
	if !isOf(view.Server, w.uid) {
		return
	}
	select {
	case <-w.views:
	default:
	}
	w.views <- view
}
