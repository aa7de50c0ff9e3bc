// Package bustest runs real NATS servers inside a test.
package bustest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/bus"
)

// Patience is how long tests wait for a condition, and Tick how often they look.
const (
	Patience = time.Minute
	Tick     = 10 * time.Millisecond
)

// Bus is one NATS server, or a cluster of them, on loopback.
type Bus struct {
	t       testing.TB
	options []*server.Options
	servers []*server.Server
}

// OnOneAndThree runs the test on one server and on three, whose answers to races differ.
func OnOneAndThree(t *testing.T, test func(*testing.T, *Bus)) {
	t.Parallel()
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprintf("%d servers", servers), func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, servers))
		})
	}
}

// Start starts the servers, which stop with the test. They have no streams yet.
func Start(t testing.TB, servers int, configure ...func(*server.Options)) *Bus {
	b := &Bus{t: t, servers: make([]*server.Server, servers)}
	var routes []string
	for i := range servers {
		options := &server.Options{
			ServerName: fmt.Sprintf("bus-%d", i), Host: "127.0.0.1", Port: server.RANDOM_PORT,
			JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
		}
		if servers > 1 {
			host, port := routeAddress()
			options.Cluster = server.ClusterOpts{Name: "bus", Host: host, Port: port}
			routes = append(routes, fmt.Sprintf("nats://%s:%d", host, port))
		}
		for _, apply := range configure {
			apply(options)
		}
		b.options = append(b.options, options)
	}
	for i, options := range b.options {
		if servers > 1 {
			options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		}
		b.start(i)
	}
	t.Cleanup(b.stop)
	return b
}

func (b *Bus) start(i int) {
	s, err := server.NewServer(b.options[i].Clone())
	require.NoError(b.t, err)
	s.Start()
	require.True(b.t, s.ReadyForConnections(Patience), "NATS did not start")
	b.servers[i], b.options[i].Port = s, s.Addr().(*net.TCPAddr).Port
}

func (b *Bus) stop() {
	for _, s := range b.servers {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// Restart stops all servers, and starts them again with their data or, if wipe is set, without.
func (b *Bus) Restart(wipe bool) {
	b.stop()
	for i, options := range b.options {
		if wipe {
			options.StoreDir = b.t.TempDir()
		}
		b.start(i)
	}
	b.t.Cleanup(b.stop) // Before the new folders are removed.
}

// URL lists the servers.
func (b *Bus) URL() string {
	var urls []string
	for _, options := range b.options {
		urls = append(urls, fmt.Sprintf("nats://127.0.0.1:%d", options.Port))
	}
	return strings.Join(urls, ",")
}

// Service connects as a service, and makes the streams.
func (b *Bus) Service(name string) *bus.Conn {
	conn, err := bus.Connect(bus.Options{URL: b.URL()}, name, zerolog.Nop(), prometheus.NewRegistry())
	require.NoError(b.t, err)
	b.t.Cleanup(conn.Close)
	require.Eventually(b.t, func() bool { return conn.EnsureStreams(b.t.Context(), 0) == nil }, Patience, Tick)
	return conn
}

// User connects as a user's program would.
func (b *Bus) User(options ...nats.Option) *nats.Conn {
	conn, err := bus.Options{URL: b.URL()}.Dial("test", options...)
	require.NoError(b.t, err)
	b.t.Cleanup(conn.Close)
	return conn
}

// routeAddress has a loopback address to itself, and a port below the ephemeral ones. A free
// port on 127.0.0.1 could go to any outgoing connection before the server listens on it.
func routeAddress() (host string, port int) {
	return fmt.Sprintf("127.255.%d.%d", rand.N(255), 1+rand.N(254)), 20_000 + rand.N(10_000)
}
