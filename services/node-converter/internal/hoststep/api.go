package hoststep

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// A badAnswer is any status but 200.
type badAnswer struct {
	url, body string
	status    int
}

func (a badAnswer) Error() string {
	return fmt.Sprintf("%s answers %d %.200s", a.url, a.status, strings.TrimSpace(a.body))
}

func get(ctx context.Context, m hostmachine.Machine, config *tls.Config, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// A hub answers a kubelet from its cache, but never a client that it does not know.
	request.Header.Set("User-Agent", "handover-node-host")
	transport := &http.Transport{DialContext: m.Dial, TLSClientConfig: config, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s does not answer: %w", url, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = badAnswer{url, string(body), response.StatusCode}
	}
	return body, err
}

// access is how the kubelet reaches the API server without a hub.
type access struct {
	server    string
	authority []byte
	tls       *tls.Config
}

func readAccess(m hostmachine.Machine) (access, error) {
	bad := func(format string, args ...any) (access, error) {
		return access{}, fail(hostwork.BadCredentials, kubeconfigPath+": "+format, args...)
	}
	content, err := m.Read(kubeconfigPath)
	if err != nil {
		return bad("%v", err)
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return bad("it is no kubeconfig") // the parser's words might quote a key
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil {
		return bad("its current context names no cluster")
	}
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if !strings.HasPrefix(cluster.Server, "https://") {
		return access{}, fail(hostwork.ForeignHub, "%s leads to %s, which is no API server; revert the node with the tool that changed it", kubeconfigPath, cluster.Server)
	}
	if user == nil {
		return bad("its current context names no user")
	}
	load := func(embedded []byte, name string) []byte {
		if len(embedded) > 0 || name == "" {
			return embedded
		}
		if !path.IsAbs(name) {
			name = path.Join(path.Dir(kubeconfigPath), name)
		}
		content, _ := m.Read(name) // what is missing fails to parse
		return content
	}
	a := access{server: strings.TrimSuffix(cluster.Server, "/"), authority: load(cluster.CertificateAuthorityData, cluster.CertificateAuthority)}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(a.authority) {
		return bad("it has no certificate authority")
	}
	pair, err := tls.X509KeyPair(load(user.ClientCertificateData, user.ClientCertificate), load(user.ClientKeyData, user.ClientKey))
	if err != nil {
		return bad("it has no client certificate that can be used: %v", err)
	}
	a.tls = &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, ServerName: cluster.TLSServerName}
	return a, nil
}

// check proves that a kubelet could work with these credentials. Whether they
// have expired is for the API server's clock to say.
func (a access) check(ctx context.Context, m hostmachine.Machine, node string) (ready bool, err error) {
	ready, err = nodeIsReady(ctx, m, a.tls, a.server, node)
	if answer, answered := errors.AsType[badAnswer](err); answered && (answer.status == http.StatusUnauthorized || answer.status == http.StatusForbidden) {
		return false, fail(hostwork.BadCredentials, "the API server refuses the certificate of %s, which lasts until %s; renew it first (%v)",
			kubeconfigPath, a.tls.Certificates[0].Leaf.NotAfter.Format(time.RFC3339), err)
	}
	if err != nil {
		return false, fail(hostwork.APIUnreachable, "the node cannot reach the API server directly: %v", err)
	}
	return ready, nil
}

func nodeIsReady(ctx context.Context, m hostmachine.Machine, config *tls.Config, server, name string) (bool, error) {
	body, err := get(ctx, m, config, server+"/api/v1/nodes/"+name)
	if err != nil {
		return false, err
	}
	var node corev1.Node
	if err := json.Unmarshal(body, &node); err != nil {
		return false, fmt.Errorf("reading Node %s from %s: %w", name, server, err)
	}
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}), nil
}

// pendingRequest names the newest request for a hub's certificate that the node waits for, if it can find one.
func pendingRequest(ctx context.Context, m hostmachine.Machine, node string) string {
	a, err := readAccess(m)
	if err != nil {
		return ""
	}
	body, err := get(ctx, m, a.tls, a.server+"/apis/certificates.k8s.io/v1/certificatesigningrequests?fieldSelector=spec.signerName="+certificatesv1.KubeletServingSignerName)
	var list certificatesv1.CertificateSigningRequestList
	if err != nil || json.Unmarshal(body, &list) != nil {
		return ""
	}
	var newest certificatesv1.CertificateSigningRequest
	for _, request := range list.Items {
		if request.Spec.Username == "system:node:"+node && isForHub(request.Spec.Request) && !request.CreationTimestamp.Before(&newest.CreationTimestamp) {
			newest = request
		}
	}
	if len(newest.Status.Certificate) > 0 {
		return ""
	}
	return newest.Name
}

// isForHub tells a hub's request from the kubelet's own, which has the same signer and subject.
func isForHub(encoded []byte) bool {
	block, _ := pem.Decode(encoded)
	if block == nil {
		return false
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	return err == nil && slices.Contains(request.DNSNames, "kubernetes.default.svc")
}
