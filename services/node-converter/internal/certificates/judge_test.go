package certificates

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

// application is what yurthub 1.7 sends from a node whose turn it is.
type application struct {
	csr     certificatesv1.CertificateSigningRequest
	request x509.CertificateRequest
	node    corev1.Node
	cluster v1alpha1.YurtCluster
}

func approves(t *testing.T, edit func(*application)) bool {
	a := application{
		csr: certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: "kubernetes.io/kubelet-serving", Username: "system:node:a", Groups: []string{"system:nodes"}, Usages: slices.Clone(hubUsages),
		}},
		request: x509.CertificateRequest{
			Subject: pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}}, DNSNames: slices.Clone(hubNames),
			IPAddresses: []net.IP{net.ParseIP("10.96.0.1"), net.ParseIP("169.254.2.1"), net.ParseIP("127.0.0.1"), net.ParseIP("2001:db8::a")},
		},
		node: corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "2001:db8:0::a"}}}},
	}
	a.cluster.Spec.EdgeNodes.Names = []string{"a"}
	yurt.Note(&a.node, &yurt.Record{Change: &yurt.Change{Hub: true}}, nil)
	edit(&a)

	_, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &a.request, key)
	require.NoError(t, err)
	a.csr.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	config, err := yurt.Resolve(&a.cluster)
	require.NoError(t, err)
	node, request := pendingHub(&a.csr)
	return node == "a" && objection(&a.csr, request, &a.node, config, []string{"10.96.0.1"}) == nil
}

func TestOnlyASelectedNodesOwnHubIsApproved(t *testing.T) {
	require.True(t, approves(t, func(*application) {}))
	require.True(t, approves(t, func(a *application) { yurt.Note(&a.node, &yurt.Record{Touched: true}, nil) }), "a renewal")
	for name, edit := range map[string]func(*application){
		"not selected":         func(a *application) { a.cluster.Spec.EdgeNodes.Names = nil },
		"its role has no hub":  func(a *application) { a.cluster.Spec.YurtHub.Edge.Enabled = new(false) },
		"before its turn":      func(a *application) { a.node.Annotations = nil },
		"sent by a user":       func(a *application) { a.csr.Spec.Username = "a" },
		"sent by no node":      func(a *application) { a.csr.Spec.Groups = nil },
		"for another node":     func(a *application) { a.request.Subject.CommonName = "system:node:b" },
		"another organization": func(a *application) { a.request.Subject.Organization = []string{"system:nodes", "other"} },
		"another signer":       func(a *application) { a.csr.Spec.SignerName = certificatesv1.KubeAPIServerClientSignerName },
		"for a client":         func(a *application) { a.csr.Spec.Usages[0] = certificatesv1.UsageClientAuth },
		"the kubelet's own":    func(a *application) { a.request.DNSNames = nil },
		"one more name":        func(a *application) { a.request.DNSNames = append(a.request.DNSNames, "api.example.com") },
		"another address":      func(a *application) { a.request.IPAddresses[0] = net.ParseIP("192.0.2.1") },
		"an e-mail address":    func(a *application) { a.request.EmailAddresses = []string{"a@example.com"} },
		"denied by someone else": func(a *application) {
			a.csr.Status.Conditions = make([]certificatesv1.CertificateSigningRequestCondition, 1)
		},
	} {
		require.False(t, approves(t, edit), name)
	}
}
