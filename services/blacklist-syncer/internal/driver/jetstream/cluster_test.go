package jetstream_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "unsafe" // for go:linkname

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/jetstream"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	clientPort, routePort = 14222, 16222
	systemPassword        = "correct-horse"
	patience              = 2 * time.Minute
)

// peerRemoveTimeout is the five minutes for which a removed server is kept out.
// No option sets it; nats-server's own tests assign to it, as TestMain does.
//
//go:linkname peerRemoveTimeout github.com/nats-io/nats-server/v2/server.peerRemoveTimeout
var peerRemoveTimeout time.Duration

func TestMain(m *testing.M) {
	peerRemoveTimeout = 5 * time.Second
	// The tests mostly wait for Raft's timers, so more can run at once than there are cores.
	_ = flag.Set("test.parallel", "12")
	os.Exit(m.Run())
}

// cluster is a [drivertest.System] of real servers, embedded in the test.
type cluster struct {
	t       *testing.T
	dir     string
	size    int
	pods    []driver.Pod
	servers []*server.Server
	reach   drivertest.Reach
	// settings adds to a server's configuration.
	settings func(ordinal int) settings
	// acknowledged has the sequences of the messages that each stream has accepted.
	acknowledged ledger
}

type settings struct{ name, top, jetStream, accounts string }

func newCluster(t *testing.T, size int) *cluster {
	return newClusterWith(t, size, func(int) settings { return settings{} })
}

// newClusterThatFavoursLeavers gives store-3 and above the most room, and so every new R1 stream.
func newClusterThatFavoursLeavers(t *testing.T, size int) *cluster {
	c := newClusterWith(t, size, func(ordinal int) settings {
		if ordinal >= 3 {
			return settings{jetStream: "max_file_store: 2GB"}
		}
		return settings{}
	})
	c.awaitPlaceable()
	return c
}

// newClusterWith has a further ordinal, for a twin. That is not started, and no server has a route to it.
func newClusterWith(t *testing.T, size int, with func(ordinal int) settings) *cluster {
	c := &cluster{t: t, dir: t.TempDir(), size: size, pods: drivertest.NewPods("store", size+1), servers: make([]*server.Server, size+1), settings: with}
	c.reach.SetSecret("system", map[string]string{"username": "admin", "password": systemPassword})
	t.Cleanup(func() {
		for ordinal := range c.servers {
			c.Stop(ordinal)
		}
	})
	for ordinal := range size {
		c.Start(ordinal)
	}
	return c
}

func (c *cluster) volume(ordinal int) string { return filepath.Join(c.dir, c.pods[ordinal].Name) }

func (c *cluster) configure(ordinal int, extra settings) string {
	pod := c.pods[ordinal]
	if extra.name == "" {
		extra.name = pod.Name
	}
	var routes []string
	for _, peer := range c.pods[:c.size] {
		routes = append(routes, fmt.Sprintf(`"nats://%s:%d"`, peer.IP, routePort))
	}
	file := c.volume(ordinal) + ".conf"
	require.NoError(c.t, os.WriteFile(file, fmt.Appendf(nil, `
		server_name: %q
		listen: "%s:%d"
		cluster { name: store, listen: "%[2]s:%[4]d", advertise: "%[2]s:%[4]d", routes: [%[5]s], pool_size: 1 }
		jetstream { store_dir: %q, max_file_store: 1GB, max_memory_store: 64MB, %s }
		system_account: SYS
		accounts {
			SYS { users: [{user: admin, password: %q}, {user: mapped}, {user: meek, password: meek, permissions: {publish: {deny: ">"}}}] }
			APP { users: [{user: APP, password: APP}], jetstream: enabled }
			SHOP { users: [{user: SHOP, password: SHOP}], jetstream: enabled }
			%s
		}
		%s`,
		extra.name, pod.IP, clientPort, routePort, strings.Join(routes, ", "),
		c.volume(ordinal), extra.jetStream, systemPassword, extra.accounts, extra.top), 0o600))
	return file
}

func (c *cluster) Start(ordinal int) { c.start(ordinal, true) }

func (c *cluster) start(ordinal int, withJetStream bool) {
	options, err := server.ProcessConfigFile(c.configure(ordinal, c.settings(ordinal)))
	require.NoError(c.t, err)
	options.NoSigs, options.NoLog, options.JetStream = true, true, withJetStream
	s, err := server.NewServer(options)
	require.NoError(c.t, err)
	s.Start()
	c.servers[ordinal] = s
	require.True(c.t, s.ReadyForConnections(patience))
}

func (c *cluster) Stop(ordinal int) {
	if s := c.servers[ordinal]; s != nil {
		s.Shutdown()
		s.WaitForShutdown()
		c.servers[ordinal] = nil
	}
}

// cordon gives a running server the tag that keeps new streams off it.
func (c *cluster) cordon(ordinal int) {
	extra := c.settings(ordinal)
	extra.top += `server_tags: ["!jetstream"]`
	c.configure(ordinal, extra)
	require.NoError(c.t, c.servers[ordinal].Reload())
}

func (c *cluster) Wipe(ordinal int) { require.NoError(c.t, os.RemoveAll(c.volume(ordinal))) }

func (c *cluster) Cluster() driver.Cluster {
	var running []driver.Pod
	for ordinal, pod := range c.pods {
		if c.servers[ordinal] != nil {
			running = append(running, pod)
		}
	}
	c.reach.SetPods(running...)
	return driver.Cluster{
		Namespace: drivertest.Namespace, Name: "store", Pods: running, Reach: &c.reach,
		Spec: v1alpha1.Driver{JetStream: &v1alpha1.JetStreamDriver{Port: clientPort, CredentialsSecret: "system"}},
	}
}

func (c *cluster) WrongCredentials() (driver.Cluster, []string) {
	const wrong = "battery-staple"
	return c.withSecret(map[string]string{"username": "admin", "password": wrong}), []string{wrong, systemPassword}
}

func (c *cluster) withSecret(data map[string]string) driver.Cluster {
	c.reach.SetSecret("other", data)
	cluster := c.Cluster()
	cluster.Spec.JetStream.CredentialsSecret = "other"
	return cluster
}

// operator returns once the cluster is healthy.
func (c *cluster) operator() *drivertest.Operator {
	o := drivertest.NewOperator(c.t, jetstream.Open, c)
	o.AwaitHealthy(len(c.Cluster().Pods))
	return o
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.NoError(t, try()) }, patience, 50*time.Millisecond)
}
