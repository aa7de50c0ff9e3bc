package hoststep

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// One key serves the API server, which is its own authority, and the kubelet.
var (
	_, testKey, _ = ed25519.GenerateKey(rand.Reader)
	apiServer     = certify(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
)

func certify(until time.Time) []byte {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: until, DNSNames: []string{"api.test"}, IPAddresses: []net.IP{net.ParseIP("fd00::1")},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, testKey.Public(), testKey)
	if err != nil {
		panic(err)
	}
	return certificate
}

func encodePEM(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}

// issueCredentials writes them as a kubelet does: behind an absolute link.
func (n *node) issueCredentials(life time.Duration) {
	key, err := x509.MarshalPKCS8PrivateKey(testKey)
	require.NoError(n.t, err)
	const dated = "/var/lib/kubelet/pki/kubelet-client-2000-01-01.pem"
	n.write(dated, encodePEM("CERTIFICATE", certify(time.Now().Add(life)))+encodePEM("PRIVATE KEY", key))
	n.remove(certificatePath)
	require.NoError(n.t, os.Symlink(dated, n.root+certificatePath))
	authority := base64.StdEncoding.EncodeToString([]byte(encodePEM("CERTIFICATE", apiServer)))
	n.write(kubeconfigPath, strings.Replace(n.read(kubeconfigPath), "AUTHORITY", authority, 1))
}

// dial connects to a server in memory. No test of this package opens a socket.
func (n *node) dial(_ context.Context, _, address string) (net.Conn, error) {
	var answer func(*http.Request) (int, string)
	var secure bool
	n.set(func(s *simulation) {
		hubListens := func(flag, port string) bool {
			return s.hub != nil && !s.unapproved && address == "127.0.0.1:"+cmp.Or(s.hub.last(flag), port)
		}
		switch {
		case (address == "api.test:6443" || address == "[fd00::1]:6443") && !s.apiDown:
			answer, secure = n.answerAsAPIServer, true
		case address == "127.0.0.1:10248" && s.kubelet != nil, address == s.squatter:
			answer = func(*http.Request) (int, string) { return http.StatusOK, "ok" }
		case hubListens("--serve-port", "10267"), hubListens("--proxy-port", "10261"):
			answer = n.answerAsHub
		}
	})
	if answer == nil {
		return nil, syscall.ECONNREFUSED
	}
	client, server := net.Pipe()
	go func(conn net.Conn) {
		defer server.Close()
		if secure {
			conn = tls.Server(conn, &tls.Config{
				Certificates: []tls.Certificate{{Certificate: [][]byte{apiServer}, PrivateKey: testKey}},
				ClientAuth:   tls.RequireAnyClientCert, SessionTicketsDisabled: true, CurvePreferences: []tls.CurveID{tls.X25519},
			})
		}
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		status, body := http.StatusUnauthorized, "Unauthorized"
		if !secure || time.Now().Before(conn.(*tls.Conn).ConnectionState().PeerCertificates[0].NotAfter) {
			n.set(func(*simulation) { status, body = answer(request) })
		}
		fmt.Fprintf(conn, "HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
		_, _ = io.Copy(io.Discard, server)
	}(server)
	return client, nil
}

func (n *node) answerAsAPIServer(r *http.Request) (int, string) {
	if r.URL.Path == "/api/v1/nodes/node-1" {
		return http.StatusOK, fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, map[bool]string{false: "True", true: "False"}[n.notReady])
	}
	request := func(name, node, dnsName string) string {
		encoded, _ := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{dnsName}}, testKey)
		return fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"username":"system:node:%s","request":%q}}`,
			name, node, base64.StdEncoding.EncodeToString([]byte(encodePEM("CERTIFICATE REQUEST", encoded))))
	}
	return http.StatusOK, `{"items":[` + request("csr-hub", "node-1", "kubernetes.default.svc") + "," +
		request("csr-kubelet", "node-1", "node-1") + "," + request("csr-other", "node-2", "kubernetes.default.svc") + "]}"
}

func (n *node) answerAsHub(r *http.Request) (int, string) {
	switch {
	case r.URL.Path == "/metrics":
		watches := 0
		if n.kubeletUsesHub() && !n.hub.has("--drops-kubelet") {
			watches = 1
		}
		return http.StatusOK, fmt.Sprintf(`node_yurthub_in_flight_requests_collector{client="kubelet/v1.34.3 (linux/amd64) kubernetes/df11db1",resource="pods",subresources="",verb="watch"} %d
node_yurthub_in_flight_requests_collector{client="kube-proxy/v1.34.3",resource="nodes",subresources="",verb="watch"} 1
node_yurthub_proxy_traffic_collector{client="kubelet/v1.34.3 (linux/amd64) kubernetes/df11db1",resource="nodes",subresources="",verb="watch"} 2590
`, watches)
	case strings.HasPrefix(r.URL.Path, "/v1/"):
		return http.StatusOK, "OK" // also with the API server out of reach
	case n.apiDown:
		return http.StatusBadRequest, "can not cache for handover-node-host"
	}
	return n.answerAsAPIServer(r)
}
