package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"
)

type hub struct {
	api     api
	options options

	mu       sync.Mutex
	unready  string
	inFlight map[string]int // by labels
	traffic  map[string]int
}

func newHub(a api, o options) *hub {
	return &hub{api: a, options: o, unready: "yurt-hub-cfg configmap is not synced", inFlight: map[string]int{}, traffic: map[string]int{}}
}

func (h *hub) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// sync makes the hub ready. It then stays so, whatever becomes of the API server.
func (h *hub) sync(ctx context.Context) {
	await := func(path string) {
		for ctx.Err() == nil && h.api.call(http.MethodGet, path+"?limit=1", nil, nil) != nil {
			time.Sleep(retryPause)
		}
	}
	await("/api/v1/namespaces/" + h.options.namespace + "/configmaps")
	if h.options.nodePools && h.options.filters {
		h.locked(func() { h.unready = "resources needed by filters are not synced" })
		await("/apis/apps.openyurt.io/v1beta2/nodepools")
	}
	h.locked(func() { h.unready = "" })
}

func (h *hub) refused(w http.ResponseWriter, status int) bool {
	var why string
	if h.locked(func() { why = h.unready }); why != "" {
		http.Error(w, why, status)
	}
	return why != ""
}

func (h *hub) status() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "OK") })
	mux.HandleFunc("/v1/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !h.refused(w, http.StatusInternalServerError) {
			fmt.Fprint(w, "OK")
		}
	})
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		var text strings.Builder
		family := func(name, kind string, samples map[string]int) {
			fmt.Fprintf(&text, "# TYPE %s %s\n", name, kind)
			for _, labels := range slices.Sorted(maps.Keys(samples)) {
				fmt.Fprintf(&text, "%s{%s} %d\n", name, labels, samples[labels])
			}
		}
		h.locked(func() {
			family("node_yurthub_in_flight_requests_collector", "gauge", h.inFlight)
			family("node_yurthub_proxy_traffic_collector", "counter", h.traffic)
		})
		fmt.Fprint(w, text.String())
	})
	return mux
}

func (h *hub) proxy(upstream http.RoundTripper) http.Handler {
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(h.api.server) },
		Transport:     upstream,
		FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.refused(w, http.StatusServiceUnavailable) {
			return
		}
		if h.options.dropsKubelet && strings.HasPrefix(r.UserAgent(), "kubelet/") {
			http.Error(w, "the stand-in was told to fail the kubelet", http.StatusBadGateway)
			return
		}
		labels := labelsOf(r)
		h.locked(func() { h.inFlight[labels]++ })
		defer h.locked(func() { h.inFlight[labels]-- })
		forward.ServeHTTP(countingWriter{w, func(n int) { h.locked(func() { h.traffic[labels] += n }) }}, r)
	})
}

func labelsOf(r *http.Request) string {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	prefix := 2 // api/v1
	if parts[0] == "apis" {
		prefix = 3
	}
	parts = parts[min(prefix, len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	parts = append(parts, "", "", "")
	resource, name, subresource := parts[0], parts[1], parts[2]
	verb := strings.ToLower(r.Method)
	switch {
	case r.URL.Query().Get("watch") == "true":
		verb = "watch"
	case r.Method == http.MethodGet && name == "":
		verb = "list"
	case r.Method == http.MethodPost:
		verb = "create"
	case r.Method == http.MethodPut:
		verb = "update"
	}
	return fmt.Sprintf("client=%q,resource=%q,subresources=%q,verb=%q", r.UserAgent(), resource, subresource, verb)
}

type countingWriter struct {
	http.ResponseWriter
	count func(bytes int)
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.count(len(data))
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the proxy flush a watch.
func (w countingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
