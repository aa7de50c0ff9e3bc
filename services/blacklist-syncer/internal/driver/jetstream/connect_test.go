package jetstream_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/jetstream"
	"github.com/handover-dev/handover/services/internal/driver"
)

func survey(t *testing.T, cluster driver.Cluster) (driver.Survey, error) {
	d, err := jetstream.Open(t.Context(), cluster)
	if err != nil {
		return driver.Survey{}, err
	}
	defer d.Close()
	return d.Survey(t.Context())
}

func requireFault(t *testing.T, cluster driver.Cluster, want string) {
	t.Helper()
	_, err := survey(t, cluster)
	require.ErrorAs(t, err, new(*driver.Fault))
	require.ErrorContains(t, err, want)
}

func TestUnusableSecretsAreFaults(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	certificate, _ := selfSigned(t, "store.example")
	for want, secret := range map[string]map[string]string{
		`lacks "username" or "password"`: {"username": "admin"},
		"not in the system account":      {"username": "APP", "password": "APP"},
		"let the user publish":           {"username": "meek", "password": "meek"},
		`no certificate in "ca.crt"`:     {"username": "admin", "password": systemPassword, "ca.crt": "junk"},
		"no matching pair":               {"username": "admin", "password": systemPassword, "tls.crt": certificate},
		"does not offer":                 {"username": "admin", "password": systemPassword, "ca.crt": certificate},
	} {
		requireFault(t, c.withSecret(secret), want)
	}
}

func TestServerNotNamedAsItsPodIsAFault(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, 2, func(ordinal int) settings { return settings{name: fmt.Sprint("nats-", ordinal)} })
	requireFault(t, c.Cluster(), `the server in pod store-0 is named "nats-0"`)
}

func TestIdentityTellsNamespacesApart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	here := c.operator().Survey().Identity
	elsewhere := c.Cluster()
	elsewhere.Namespace = "staging"
	there, err := survey(t, elsewhere)
	require.NoError(t, err)
	require.NotEqual(t, here, there.Identity)
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t, "store.example")
	file := filepath.Join(t.TempDir(), "tls.pem")
	require.NoError(t, os.WriteFile(file, []byte(certificate+key), 0o600))
	c := newClusterWith(t, 2, func(int) settings {
		return settings{top: fmt.Sprintf("tls { cert_file: %q, key_file: %[1]q, ca_file: %[1]q, verify: true, timeout: 30 }", file)}
	})
	cluster := c.withSecret(map[string]string{
		"username": "admin", "password": systemPassword, "ca.crt": certificate, "tls.crt": certificate, "tls.key": key,
	})
	requireFault(t, cluster, "set tlsServerName")

	cluster.Spec.JetStream.TLSServerName = "store.example"
	eventually(t, func() error {
		found, err := survey(t, cluster)
		if err == nil && len(found.Members) != 2 {
			return fmt.Errorf("found %v", found.Members)
		}
		return err
	})
}

func TestACertificateAloneCanNameTheUser(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t, "mapped")
	file := filepath.Join(t.TempDir(), "tls.pem")
	require.NoError(t, os.WriteFile(file, []byte(certificate+key), 0o600))
	c := newClusterWith(t, 2, func(int) settings {
		return settings{top: fmt.Sprintf("tls { cert_file: %q, key_file: %[1]q, ca_file: %[1]q, verify_and_map: true, timeout: 30 }", file)}
	})
	cluster := c.withSecret(map[string]string{"ca.crt": certificate, "tls.crt": certificate, "tls.key": key})
	cluster.Spec.JetStream.TLSServerName = "mapped"
	eventually(t, func() error {
		_, err := survey(t, cluster)
		return err
	})
}

func selfSigned(t *testing.T, name string) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
