// Command yurthub-stand-in stands in for OpenYurt's yurthub 1.7 in tests. It has
// the real one's flags, ports, certificate request, readiness and in-flight
// metrics, and proxies a kubelet. It caches nothing, filters nothing and makes no dummy interface.
package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	api, err := borrowCredentials(o)
	if err != nil {
		return err
	}
	// As the real one, it opens no port and heeds no SIGTERM until it has its certificate.
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	certificate, err := servingCertificate(api, o)
	if err != nil {
		return err
	}
	if o.workingMode == "edge" {
		if err := os.MkdirAll(filepath.Join(onNode(o.cachePath), "_internal"), 0o755); err != nil {
			return err
		}
	}

	h := newHub(api, o)
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}}
	failed := make(chan error, 4)
	serve := func(host, port string, config *tls.Config, handler http.Handler) {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
		if err == nil {
			if config != nil {
				listener = tls.NewListener(listener, config)
			}
			err = http.Serve(listener, handler)
		}
		failed <- err
	}
	go serve(o.bindAddress, o.servePort, nil, h.status())
	go serve(o.proxyAddress, o.proxyPort, nil, h.proxy(api.asNode))
	go serve(o.proxyAddress, o.securePort, secure, h.proxy(api.asCaller))
	go serve(o.nodeIP, o.multiplexerPort, secure, http.NotFoundHandler())
	go h.sync(stopped)
	select {
	case err := <-failed:
		return fmt.Errorf("could not serve: %w", err)
	case <-stopped.Done():
		return nil
	}
}

// onNode finds a path of the node, which in the sandbox is a folder.
func onNode(path string) string { return filepath.Join(os.Getenv("HANDOVER_STAND_IN_ROOT"), path) }
