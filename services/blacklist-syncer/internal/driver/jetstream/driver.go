// Package jetstream is the driver for NATS JetStream 2.15 and later.
//
// JetStream has no exclusion list. EVACUATE moves what a server holds at that
// moment, onto servers of the meta leader's choosing, and the leader prefers the
// emptiest. Hence members are emptied one at a time, every call starts from a
// new [view] of all servers, and placement.go foretells the leader's choices.
package jetstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/services/internal/driver"
)

const defaultPort = 4222

type jetStream struct {
	cluster            driver.Cluster
	port               int
	username, password string
	// tls is nil if the Secret holds no certificate.
	tls *tls.Config

	mu    sync.Mutex
	conns map[string]*nats.Conn

	// beforeRemove lets a test act between the last look at a server and its removal.
	beforeRemove func()
}

// Open is a [driver.Open]. It reads the Secret, and leaves connecting to the first call.
func Open(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
	spec := cluster.Spec.JetStream
	secret, err := cluster.Reach.Secret(ctx, spec.CredentialsSecret)
	if err != nil {
		return nil, err
	}
	d := &jetStream{
		cluster:      cluster,
		port:         cmp.Or(int(spec.Port), defaultPort),
		username:     string(secret["username"]),
		password:     string(secret["password"]),
		conns:        map[string]*nats.Conn{},
		beforeRemove: func() {},
	}
	byCertificate := d.username+d.password == "" && len(secret["tls.crt"]) > 0
	if !byCertificate && (d.username == "" || d.password == "") {
		return nil, d.badSecret(`lacks "username" or "password"`,
			`set both to those of a user of the system account or, if the servers map certificates to users, only "tls.crt" and "tls.key"`)
	}
	if d.tls, err = d.readTLS(secret); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *jetStream) readTLS(secret map[string][]byte) (*tls.Config, error) {
	spec := d.cluster.Spec.JetStream
	if len(secret["ca.crt"])+len(secret["tls.crt"])+len(secret["tls.key"])+len(spec.TLSServerName) == 0 {
		return nil, nil
	}
	config, err := driver.TLSConfig(spec.CredentialsSecret, secret, driver.OwnOrSystemAuthority)
	if err == nil {
		config.ServerName = spec.TLSServerName
	}
	return config, err
}

func (d *jetStream) badSecret(problem, remedy string) *driver.Fault {
	return &driver.Fault{
		Reason:  "BadCredentials",
		Message: fmt.Sprintf("Secret %s %s", d.cluster.Spec.JetStream.CredentialsSecret, problem),
		Remedy:  remedy,
	}
}

func (d *jetStream) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.conns {
		conn.Close()
	}
	clear(d.conns)
	return nil
}
