package tap

import (
	"context"
	"io"
	"net"
	"sync/atomic"
)

// A route leads from one NATS server to another.
type route struct {
	from, to string
	// open ends when the route is cut.
	open atomic.Pointer[context.Context]
	cut  context.CancelFunc
}

func (r *route) mend(life context.Context) {
	open, cut := context.WithCancel(life)
	r.open.Store(&open)
	r.cut = cut
}

// Route returns the address at which one NATS server reaches another's cluster port.
func (t *Taps) Route(from, to, address string) (string, error) {
	r := &route{from: from, to: to}
	r.mend(t.life)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.routes = append(t.routes, r)
	return t.accept(func(near net.Conn) {
		open := *r.open.Load()
		far, err := new(net.Dialer).DialContext(open, "tcp", address)
		if err != nil {
			return
		}
		defer context.AfterFunc(open, func() { far.Close() })()
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
	})
}

// CutOff parts a NATS server from the others until it is mended. Its clients stay connected.
func (t *Taps) CutOff(server string) (mend func()) {
	each := func(do func(*route)) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, r := range t.routes {
			if r.from == server || r.to == server {
				do(r)
			}
		}
	}
	each(func(r *route) { r.cut() })
	return func() { each(func(r *route) { r.mend(t.life) }) }
}
