package partitions

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/partitionstest"
	swapcoordinator "github.com/handover-dev/handover/services/swap-coordinator" //nolint:depguard // It is this driver's data system.
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
	"github.com/handover-dev/handover/shared/partitions/spectator"
)

const size, keys = 5, 60

// TestConformance runs the real controller, and the example's store as processes.
func TestConformance(t *testing.T) {
	program := filepath.Join(t.TempDir(), "kv")
	output, err := exec.Command("go", "build", "-o", program, "github.com/handover-dev/handover/deploy/examples/partitions/kv").CombinedOutput()
	require.NoError(t, err, "%s", output)
	start := func(t *testing.T) drivertest.System { return startStore(t, program) }
	drivertest.Suite{Open: openPlanned, New: start, Size: size, ShrinkTo: 3, TooFew: 2}.Run(t)
	drivertest.SwapSuite{Open: openPlanned, New: start, Size: size, Source: 1}.Run(t)
}

type store struct {
	// Reach is not used by the driver. It is how openPlanned finds the store.
	driver.Reach
	t            *testing.T
	program, dir string
	url          string
	conn         *bus.Conn
	cluster      *partitionstest.Cluster
	routes       *spectator.Spectator
	running      [size + 1]*exec.Cmd
}

func name(ordinal int) string { return fmt.Sprint("kv-", ordinal) }

func startStore(t *testing.T, program string) *store {
	servers := bustest.Start(t, 1, func(o *server.Options) {
		refused := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{">"}}}
		o.NoAuthUser, o.Users = "anyone", []*server.User{{Username: "anyone"}, {Username: "stranger", Password: "sesame", Permissions: refused}}
	})
	s := &store{t: t, program: program, dir: t.TempDir(), url: servers.URL(), conn: servers.Service("test")}
	spec := v1alpha1.PartitionsDriver{LeaseSeconds: 2, Resources: []v1alpha1.PartitionedResource{{Name: "keys", Partitions: 12, Replicas: 3}}}
	s.cluster = partitionstest.NewCluster(t, s.conn, bus.Key{Namespace: drivertest.Namespace, Name: "kv"}, spec, name(0), name(1), name(2), name(3), name(4))
	s.cluster.Control(s.conn, swapcoordinator.New().Assemble)
	t.Cleanup(func() {
		for ordinal := range s.running {
			s.kill(ordinal)
		}
	})
	for ordinal := range size {
		s.Start(ordinal)
	}
	var err error
	s.routes, err = spectator.Watch(t.Context(), servers.User(), partitions.Cluster{Namespace: drivertest.Namespace, Name: "kv"})
	require.NoError(t, err)
	t.Cleanup(s.routes.Close)
	return s
}

func (s *store) Cluster() driver.Cluster {
	cluster := driver.Cluster{Namespace: drivertest.Namespace, Name: "kv", Reach: s}
	for ordinal, process := range s.running {
		if process != nil {
			cluster.Pods = append(cluster.Pods, driver.Pod{Namespace: drivertest.Namespace, Name: name(ordinal)})
		}
	}
	return cluster
}

func (s *store) WrongCredentials() (driver.Cluster, []string) {
	conn, err := bus.Connect(bus.Options{URL: strings.Replace(s.url, "//", "//stranger:sesame@", 1)}, "test", zerolog.Nop(), prometheus.NewRegistry())
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	return driver.Cluster{Namespace: drivertest.Namespace, Name: "kv", Reach: &store{conn: conn}}, []string{"sesame"}
}

func (s *store) Start(ordinal int) {
	dir := filepath.Join(s.dir, name(ordinal))
	require.NoError(s.t, os.MkdirAll(dir, 0o755))
	s.cluster.SetPod(name(ordinal), "", true)
	process := exec.Command(s.program, "-cluster", drivertest.Namespace+"/kv", "-name", name(ordinal), "-address", "127.0.0.1:0", "-dir", dir)
	process.Env = []string{"NATS_URL=" + s.url}
	require.NoError(s.t, process.Start())
	s.running[ordinal] = process
}

func (s *store) Stop(ordinal int) {
	s.kill(ordinal)
	s.cluster.SetPod(name(ordinal), "", false)
}

func (s *store) kill(ordinal int) {
	if process := s.running[ordinal]; process != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	s.running[ordinal] = nil
}

func (s *store) Wipe(ordinal int) {
	require.NoError(s.t, os.RemoveAll(filepath.Join(s.dir, name(ordinal))))
}

func (s *store) Load()   { s.eachKey(http.MethodPut) }
func (s *store) Verify() { s.eachKey(http.MethodGet) }

// eachKey writes or reads keys whose values are their names. Only a leader's answer counts, and that is final.
func (s *store) eachKey(method string) {
	var calls sync.WaitGroup
	for i := range keys {
		key := fmt.Sprint("key-", i)
		calls.Go(func() {
			assert.Eventually(s.t, func() bool {
				routing := s.routes.Routing()
				p, _ := routing.PartitionOf("keys", key)
				leader, led := routing.Leader(p)
				if !led {
					return false
				}
				request, _ := http.NewRequest(method, "http://"+leader.Address+"/keys/"+key, strings.NewReader(key))
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					return false
				}
				defer response.Body.Close()
				value, _ := io.ReadAll(response.Body)
				if method == http.MethodGet && response.StatusCode != http.StatusServiceUnavailable {
					assert.Equal(s.t, key, string(value))
				}
				return response.StatusCode != http.StatusServiceUnavailable
			}, bustest.Patience, 5*bustest.Tick, "%s %s", method, key)
		})
	}
	calls.Wait()
}

// planned writes into the intent what each call implies, as the planner would have before the syncer made it.
type planned struct {
	asker
	cluster *partitionstest.Cluster
}

func openPlanned(ctx context.Context, cluster driver.Cluster) (driver.Driver, error) {
	s := cluster.Reach.(*store)
	opened, err := Over(s.conn)(ctx, cluster)
	return planned{asker: opened.(asker), cluster: s.cluster}, err
}

func (p planned) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	for _, member := range excluded {
		p.cluster.Intend(member.Name, v1alpha1.GoalEmpty, "")
	}
	return p.asker.Drain(ctx, excluded)
}

func (p planned) Clear(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	p.cluster.Remove(member.Name)
	return p.asker.Clear(ctx, member)
}

func (p planned) Admit(ctx context.Context, joining, excluded []driver.Member) (*events.Blocker, error) {
	p.cluster.Admit(names(joining)...)
	return p.asker.Admit(ctx, joining, excluded)
}

func (p planned) Fill(ctx context.Context, swap driver.Swap) (driver.Filling, error) {
	p.cluster.Intend(swap.Twin.Name, v1alpha1.GoalFilled, swap.Source.Name)
	return p.asker.Fill(ctx, swap)
}

func (p planned) HandOver(ctx context.Context, swap driver.Swap) (driver.Draining, error) {
	p.cluster.Commit(swap.Source.Name, swap.Twin.Name)
	return p.asker.HandOver(ctx, swap)
}

func (p planned) Abandon(ctx context.Context, swap driver.Swap) (*events.Blocker, error) {
	p.cluster.Intend(swap.Twin.Name, v1alpha1.GoalAbandoned, swap.Source.Name)
	return p.asker.Abandon(ctx, swap)
}
