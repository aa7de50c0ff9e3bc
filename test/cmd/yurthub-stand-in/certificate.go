package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	certificatePatience = 4 * time.Minute
	retryPause          = 250 * time.Millisecond
	requestsPath        = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
)

// servingCertificate reuses the one on disk. Without one, each start files a new request.
func servingCertificate(a api, o options) (tls.Certificate, error) {
	stored := filepath.Join(onNode(o.rootDir), "pki", "yurthub-server-current.pem")
	if certificate, err := tls.LoadX509KeyPair(stored, stored); err == nil {
		return certificate, nil
	}
	if err := os.MkdirAll(filepath.Dir(stored), 0o755); err != nil {
		return tls.Certificate{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	var request certificatesv1.CertificateSigningRequest
	for deadline := time.Now().Add(certificatePatience); len(request.Status.Certificate) == 0; time.Sleep(retryPause) {
		if time.Now().After(deadline) {
			return tls.Certificate{}, errors.Join(errors.New("hub certificates preparation failed"), err)
		}
		if request.Name == "" {
			err = fileRequest(a, o, key, &request)
		} else {
			err = a.call(http.MethodGet, requestsPath+"/"+request.Name, nil, &request)
		}
	}
	encodedKey, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	both := slices.Concat(request.Status.Certificate, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encodedKey}))
	if err := os.WriteFile(stored, both, 0o600); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(both, both)
}

func fileRequest(a api, o options, key *ecdsa.PrivateKey, filed *certificatesv1.CertificateSigningRequest) error {
	var service corev1.Service
	if err := a.call(http.MethodGet, "/api/v1/namespaces/default/services/kubernetes", nil, &service); err != nil {
		return err
	}
	template := &x509.CertificateRequest{
		Subject:  pkix.Name{CommonName: "system:node:" + o.nodeName, Organization: []string{"system:nodes"}},
		DNSNames: []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"},
	}
	for _, address := range slices.Compact([]string{service.Spec.ClusterIP, "169.254.2.1", o.bindAddress, o.proxyAddress, o.nodeIP}) {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	encoded, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	if err != nil {
		return err
	}
	err = a.call(http.MethodPost, requestsPath, certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: certificatesv1.KubeletServingSignerName,
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: encoded}),
			Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageKeyEncipherment, certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		},
	}, filed)
	if err == nil {
		fmt.Println("waiting for CertificateSigningRequest", filed.Name)
	}
	return err
}
