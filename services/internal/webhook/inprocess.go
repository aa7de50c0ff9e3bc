package webhook

import (
	"context"
	"crypto/tls"
	"net/http"
)

// InProcess is a Kubernetes client whose API server is in the same process, as the simulation's is.
// That calls a webhook's handler directly, so there is no listener and no certificate.
type InProcess interface {
	// Attach gives it the handler of the webhooks in a configuration.
	Attach(configuration string, handler http.Handler)
}

func noCertificate(context.Context, []byte) (tls.Certificate, []byte, error) {
	return tls.Certificate{}, nil, nil
}
