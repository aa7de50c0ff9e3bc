package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

// api is the way to the API server.
type api struct {
	server           *url.URL
	asNode, asCaller http.RoundTripper
}

// borrowCredentials reads the three paths that the real one has built in.
func borrowCredentials(o options) (api, error) {
	if _, err := os.Stat(onNode("/etc/kubernetes/kubelet.conf")); err != nil {
		return api{}, err
	}
	authority, err := os.ReadFile(onNode("/etc/kubernetes/pki/ca.crt"))
	if err != nil {
		return api{}, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	current := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		name := onNode("/var/lib/kubelet/pki/kubelet-client-current.pem")
		pair, err := tls.LoadX509KeyPair(name, name)
		return &pair, err
	}
	_, err = current(nil)
	return api{
		server:   o.server,
		asNode:   &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, GetClientCertificate: current}, MaxIdleConnsPerHost: 16},
		asCaller: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}, err
}

// call makes a request as the node. Either body may be nil.
func (a api) call(method, path string, sent, answer any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var body bytes.Buffer
	if sent != nil {
		if err := json.NewEncoder(&body).Encode(sent); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.server.String()+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.asNode.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	case err != nil || answer == nil:
		return err
	}
	return json.Unmarshal(content, answer)
}
