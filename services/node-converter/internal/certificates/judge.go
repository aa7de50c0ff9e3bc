// Package certificates approves the serving certificates of the hubs, if the YurtCluster asks for that.
//
// Such a certificate is valid for the API server's names inside the cluster. So a request is approved
// only if a selected node made it itself, for exactly what a hub needs. No other is ever denied or touched.
package certificates

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/yurt"
)

const (
	nodeUser  = "system:node:"
	nodeGroup = "system:nodes"
)

var (
	hubNames = []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}
	// hubAddresses are those of the loopback and of the hub's own interface.
	hubAddresses = []string{"127.0.0.1", "::1", "169.254.2.1", "fd00::2:1"}
	hubUsages    = []certificatesv1.KeyUsage{certificatesv1.UsageKeyEncipherment, certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth}
)

// pendingHub returns the node that sent an undecided request for a hub's names, and the request. For any other, that is nil.
func pendingHub(csr *certificatesv1.CertificateSigningRequest) (string, *x509.CertificateRequest) {
	node, byNode := strings.CutPrefix(csr.Spec.Username, nodeUser)
	block, _ := pem.Decode(csr.Spec.Request)
	if !byNode || block == nil || len(csr.Status.Conditions) > 0 || csr.Spec.SignerName != certificatesv1.KubeletServingSignerName {
		return "", nil
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || !slices.Contains(request.DNSNames, hubNames[0]) {
		return "", nil
	}
	return node, request
}

// objection says why a hub's request must not be approved. The Service kubernetes has the serviceIPs.
func objection(csr *certificatesv1.CertificateSigningRequest, request *x509.CertificateRequest, node *corev1.Node, config *yurt.Config, serviceIPs []string) error {
	switch record := yurt.RecordOf(node); {
	case !config.Hubs[config.GoalOf(node).Role].Enabled:
		return errors.New("the YurtCluster gives its node no hub")
	case record == nil || !record.Touched && record.Change == nil:
		return errors.New("its node has not had its turn")
	case !slices.Contains(csr.Spec.Groups, nodeGroup):
		return errors.New("it was not sent by a node")
	case request.Subject.CommonName != csr.Spec.Username || !slices.Equal(request.Subject.Organization, []string{nodeGroup}):
		return fmt.Errorf("its subject %.200q is not that of the node which sent it", request.Subject)
	case len(request.EmailAddresses)+len(request.URIs) > 0:
		return errors.New("it names an e-mail address or a URI")
	}
	for _, usage := range csr.Spec.Usages {
		if !slices.Contains(hubUsages, usage) {
			return fmt.Errorf("it asks for the usage %q", usage)
		}
	}
	for _, name := range request.DNSNames {
		if !slices.Contains(hubNames, name) {
			return fmt.Errorf("it names %.200q", name)
		}
	}
	allowed := slices.Concat(hubAddresses, serviceIPs)
	for _, address := range node.Status.Addresses {
		allowed = append(allowed, address.Address)
	}
	for _, ip := range request.IPAddresses {
		if !slices.ContainsFunc(allowed, func(address string) bool { return ip.Equal(net.ParseIP(address)) }) {
			return fmt.Errorf("it names %s, which is no address of the node, its hub or the Service kubernetes", ip)
		}
	}
	return nil
}
