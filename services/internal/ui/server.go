package ui

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/explain"
)

//go:embed web
var web embed.FS

const (
	updateInterval = 250 * time.Millisecond
	// policy lets the page load nothing from elsewhere, and makes it an error to treat a string as markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// Handler serves the page, to browsers that ask for it by an address, as localhost, or by one of the names.
func (b *Board) Handler(names []string) http.Handler {
	files, _ := fs.Sub(web, "web") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("GET /api/live", b.serveLive)
	mux.HandleFunc("GET /api/operations/{namespace}/{id}", b.serveOperation)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		host := (&url.URL{Host: r.Host}).Hostname()
		switch site := r.Header.Get("Sec-Fetch-Site"); {
		case !knownHost(host, names):
			http.Error(w, fmt.Sprintf("This page is not served as %.100q. If that name is yours, start 'handover ui' with --allow-host.", host), http.StatusMisdirectedRequest)
		case strings.HasPrefix(r.URL.Path, "/api/") && (site == "cross-site" || site == "same-site"):
			http.Error(w, "Only Handover's own page may read this.", http.StatusForbidden)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// knownHost keeps out a site that has pointed its own name at this machine, and so would count as the page's origin.
func knownHost(host string, names []string) bool {
	_, err := netip.ParseAddr(host)
	is := func(name string) bool { return strings.EqualFold(name, host) }
	return err == nil || is("localhost") || slices.ContainsFunc(names, is)
}

// serveLive sends everything, and then what changes. A page that reads slowly skips snapshots, and holds up no other.
func (b *Board) serveLive(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	ticker := time.NewTicker(updateInterval)
	defer ticker.Stop()
	for sent, event := new(snapshot), "all"; ; event = "change" {
		if now := b.snapshot(); now != sent {
			if u, differs := now.since(sent); differs {
				encoded, _ := json.Marshal(u) // Its rows are encoded already.
				fmt.Fprintf(w, "retry: 1000\nevent: %s\ndata: %s\n\n", event, encoded)
				if http.NewResponseController(w).Flush() != nil {
					return
				}
			}
			sent = now
		}
		select {
		case <-r.Context().Done():
			return
		case <-ticker.C:
		}
	}
}

// timeline is an operation in full.
type timeline struct {
	operationView
	Record []events.Progress `json:"record"`

	ChildIDs []string `json:"childIds,omitempty"`
}

func (b *Board) serveOperation(w http.ResponseWriter, r *http.Request) {
	key := bus.Key{Namespace: r.PathValue("namespace"), Name: r.PathValue("id")}
	if err := errors.Join(events.CheckNamespace(key.Namespace), events.CheckID(key.Name)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if !b.scope.covers(key.Namespace) {
		http.Error(w, "this page shows only namespace "+b.scope.Namespace, http.StatusForbidden)
		return
	}
	var err error
	op := b.records.find(key)
	if op == nil {
		op, err = b.client.Get(r.Context(), key.Namespace, key.Name)
	}
	switch {
	case errors.Is(err, events.ErrNotFound):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	default:
		t := timeline{viewOperation(op, 0), op.Events, op.Children}
		t.Irreversible = explain.Acts(op)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(t) // The page may have left.
	}
}
