package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/handover-dev/handover/services/internal/bus"
)

func serveProbes(ctx context.Context, listener net.Listener, metrics prometheus.Gatherer, instances []*instance) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	// Liveness ignores NATS and the API server: a restart would bring neither back.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ready := (*instance).ready
		if r.URL.Query().Get("exclude") == "bus" {
			ready = (*instance).readyButForTheBus
		}
		for _, i := range instances {
			if err := ready(i, r.Context()); err != nil {
				http.Error(w, i.name+": "+err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// mirrorStates knows which of a service's mirrors are behind.
type mirrorStates struct {
	log zerolog.Logger
	// caughtUp is closed when, for the first time, none is.
	caughtUp chan struct{}
	announce func()

	mu     sync.Mutex
	causes []error
	warned bool
}

func newMirrorStates(feeds []bus.Feed, log zerolog.Logger) *mirrorStates {
	m := &mirrorStates{log: log, caughtUp: make(chan struct{})}
	m.announce = sync.OnceFunc(func() { close(m.caughtUp) })
	for _, feed := range feeds {
		m.causes = append(m.causes, fmt.Errorf("still reading %s", feed.Filter()))
	}
	if len(feeds) == 0 {
		m.announce()
	}
	return m
}

func (m *mirrorStates) set(index int, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.causes[index] = cause
	switch {
	case !slices.ContainsFunc(m.causes, func(cause error) bool { return cause != nil }):
		m.log.Info().Msg("caught up with the bus")
		m.warned = false
		m.announce()
	case cause != nil && !m.warned && !errors.Is(cause, context.Canceled):
		// Mirrors fall behind together, so one line speaks for all. /readyz has the latest cause.
		m.log.Warn().Err(cause).Msg("waiting for the bus")
		m.warned = true
	}
}

func (m *mirrorStates) behind() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return errors.Join(m.causes...)
}
