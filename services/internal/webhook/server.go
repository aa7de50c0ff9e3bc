package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/service"
)

// shutdownGrace lets the calls that are under way finish.
const shutdownGrace = 10 * time.Second

// A source returns the certificate to serve and the authorities to trust, given those that the API server trusts now.
type source func(ctx context.Context, trusted []byte) (tls.Certificate, []byte, error)

// Server serves webhooks over TLS.
type Server struct {
	options Options
	log     zerolog.Logger
	source  source
	serving atomic.Pointer[tls.Certificate]
	// inProcess is nil for a real API server.
	inProcess InProcess
}

// NewServer checks the options. It does no I/O.
func NewServer(options Options, env service.Env) (*Server, error) {
	host, err := options.host()
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, log: env.Log}
	switch s.inProcess, _ = env.Kube.(InProcess); {
	case s.inProcess != nil:
		s.source = noCertificate
	case (options.Secret == "") == (options.CertDir == ""):
		return nil, fmt.Errorf("the webhook needs a certificate: give one of %s and %s", options.flag("secret"), options.flag("cert-dir"))
	case options.CertDir != "":
		s.source = supplied(options.CertDir, host)
	default:
		key, err := kube.ParseKey(options.flag("secret"), options.Secret)
		if err != nil {
			return nil, err
		}
		s.source = (&keeper{kube: env.Kube, clock: env.Clock, secret: key, host: host}).refresh
	}
	return s, nil
}

// Refresh loads the certificate, renewing it if that is due, and returns the CA bundle for the webhook configuration.
// Trusted is the bundle that the configuration holds now. Read the configuration first, and write it only if it is
// unchanged: then no replica puts an older bundle back. Calls must not overlap.
func (s *Server) Refresh(ctx context.Context, trusted []byte) ([]byte, error) {
	certificate, bundle, err := s.source(ctx, trusted)
	if err != nil {
		return nil, fmt.Errorf("the webhook's certificate: %w", err)
	}
	s.serving.Store(&certificate)
	return bundle, nil
}

// ClientConfig tells the API server how to call the given path.
func (s *Server) ClientConfig(path string, bundle []byte) registrationv1.WebhookClientConfig {
	if s.options.URL != "" {
		return registrationv1.WebhookClientConfig{CABundle: bundle, URL: new(strings.TrimSuffix(s.options.URL, "/") + path)}
	}
	namespace, name, _ := strings.Cut(s.options.Service, "/")
	return registrationv1.WebhookClientConfig{
		CABundle: bundle,
		Service:  &registrationv1.ServiceReference{Namespace: namespace, Name: name, Path: &path, Port: new(int32(443))},
	}
}

// Ready reports why no call could be answered, if so.
func (s *Server) Ready() error {
	if s.serving.Load() == nil {
		return errors.New("the webhook has no certificate yet: the log says why")
	}
	return nil
}

// Serve answers calls until ctx ends.
func (s *Server) Serve(ctx context.Context, handler http.Handler) error {
	listener, err := net.Listen("tcp", s.options.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with %s", err, s.options.flag("listen"))
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ErrorLog: stdlog.New(s.log, "", 0),
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.serving.Load(), s.Ready() },
		},
	}
	// Over HTTP/2 an API server would send all its calls down one connection, and so to one replica.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving the webhook: %w", err)
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	return server.Shutdown(ctx)
}

// supplied reads the files anew each time, so that whoever supplies them can renew them.
func supplied(dir, host string) source {
	return func(context.Context, []byte) (tls.Certificate, []byte, error) {
		certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
		if err == nil {
			err = certificate.Leaf.VerifyHostname(host)
		}
		if err != nil {
			return certificate, nil, fmt.Errorf("%w; %s must hold a tls.crt for %s, its tls.key and a ca.crt", err, dir, host)
		}
		bundle, err := os.ReadFile(filepath.Join(dir, bundleKey))
		return certificate, bundle, err
	}
}
