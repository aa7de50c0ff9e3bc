package tap

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/handover-dev/handover/test/internal/controlplane"
)

// Kubernetes returns the path of a kubeconfig with which a replica reaches the API server, as the user of the given one.
func (t *Taps) Kubernetes(replica, kubeconfig string) (string, error) {
	config, err := controlplane.LoadConfig(kubeconfig)
	if err != nil {
		return "", err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "", err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return "", err
	}
	proxy := newProxy(server, transport, &t.Unanswered)
	address, err := t.serve(anyPort, t.throttle(t.judged(Write{From: replica, To: Kubernetes}, proxy)))
	if err != nil {
		return "", err
	}
	path := filepath.Join(t.dir, replica+".kubeconfig")
	return path, clientcmd.WriteToFile(api.Config{
		Clusters: map[string]*api.Cluster{"tap": {Server: "http://" + address}},
		Contexts: map[string]*api.Context{"tap": {Cluster: "tap"}}, CurrentContext: "tap",
	}, path)
}

// Member leads an address to that of a member of the HTTP driver.
func (t *Taps) Member(address, member string) error {
	proxy := newProxy(&url.URL{Scheme: "http", Host: member}, &http.Transport{DisableKeepAlives: true}, new(atomic.Int64))
	_, err := t.serve(address, t.judged(Write{From: "blacklist-syncer", To: DataSystem}, proxy))
	return err
}

// Throttle has two of three requests to the API server answered as its priority and fairness does when it is overloaded.
func (t *Taps) Throttle(on bool) { t.throttling.Store(on) }

func (t *Taps) throttle(next http.Handler) http.Handler {
	var requests atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !t.throttling.Load() || requests.Add(1)%3 == 0 {
			next.ServeHTTP(w, r)
			return
		}
		t.Throttled.Add(1)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	})
}

// newProxy breaks the connection if the server is down, as the server would.
func newProxy(server *url.URL, transport http.RoundTripper, failures *atomic.Int64) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(server) }, Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, _ error) {
			if r.Context().Err() == nil {
				failures.Add(1)
			}
			panic(http.ErrAbortHandler)
		},
	}
}

type connectedKey struct{}

func (t *Taps) serve(address string, handler http.Handler) (string, error) {
	listener, err := t.listen(address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, connectedKey{}, time.Now())
	}}
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(t.life, func() { server.Close() })
	return listener.Addr().String(), nil
}

func (t *Taps) judged(origin Write, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
			next.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		write := origin
		write.Target, write.Body, write.Connected = r.Method+" "+r.URL.Path, readable(r, body), r.Context().Value(connectedKey{}).(time.Time)
		if origin.To == DataSystem {
			write.Target += " at " + r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
		}
		if err != nil || !t.arrives(write) {
			panic(http.ErrAbortHandler)
		}
		r = r.WithContext(t.life) // Its sender may be dead by now.
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func readable(r *http.Request, body []byte) string {
	if r.Header.Get("Content-Type") == runtime.ContentTypeProtobuf {
		if object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
			body, _ = json.Marshal(object)
		}
	}
	return string(body)
}
