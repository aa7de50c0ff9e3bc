//go:build linux

package valkey

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"

	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	testPort      = 7379
	adminPassword = "admin-s3cret"
	userPassword  = "handover-s3cret"
	// documentedACL is the rule in docs/drivers/valkey.md.
	documentedACL = "~* +hello +ping +info +cluster +save +bgrewriteaof +migrate +restore-asking +select"
	loadedKeys    = 3000
)

// setup describes a cluster of real servers.
type setup struct {
	// program is the server to run, valkey-server by default.
	program string
	// shardOf gives each ordinal's shard.
	shardOf []int
	// primaries gives each shard's primary. The default is its lowest ordinal.
	primaries []int
	// twins is the number of further pods, which are not started.
	twins int
	// acl is added to the rule of Handover's user, and config to the servers' arguments.
	acl    string
	config []string
	tls    *tls.Config
}

// system is a drivertest.System of real servers.
type system struct {
	setup
	t     *testing.T
	dir   string
	pods  []driver.Pod
	procs []*exec.Cmd
	reach drivertest.Reach
	spec  v1alpha1.ValkeyDriver
}

func valkeyServer(t *testing.T) string {
	path, err := exec.LookPath("valkey-server")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("valkey-server is not on the PATH")
	}
	require.NoError(t, err, "CI must run the Valkey tests")
	return path
}

func newSystem(t *testing.T, with setup) *system {
	if with.program == "" {
		with.program = valkeyServer(t)
	}
	s := &system{
		setup: with, t: t, dir: t.TempDir(),
		pods: drivertest.NewPods("valkey", len(with.shardOf)+with.twins), procs: make([]*exec.Cmd, len(with.shardOf)+with.twins),
		spec: v1alpha1.ValkeyDriver{Port: testPort, CredentialsSecret: "right"},
	}
	s.reach.SetPods(s.pods...)
	s.reach.SetSecret("right", map[string]string{"username": "handover", "password": userPassword})
	s.reach.SetSecret("wrong", map[string]string{"username": "handover", "password": "wrong-s3cret"})
	t.Cleanup(func() {
		for ordinal := range s.procs {
			s.Stop(ordinal)
			if log, _ := os.ReadFile(s.logFile(ordinal)); t.Failed() {
				t.Logf("the end of the log of %s:\n%s", s.pods[ordinal].Name, log[max(0, len(log)-1500):])
			}
		}
	})
	for ordinal := range s.shardOf {
		s.Start(ordinal)
	}
	s.form()
	return s
}

// form does what valkey-cli --cluster create does, with the roles where the test wants them.
func (s *system) form() {
	shards := slices.Max(s.shardOf) + 1
	for shard := range shards {
		primary := s.primaryOf(shard)
		s.do(primary, "CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(shard+1))
		s.do(primary, "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(shard*totalSlots/shards), strconv.Itoa((shard+1)*totalSlots/shards-1))
	}
	for a := range s.shardOf {
		for _, b := range s.pods[:a] {
			s.do(a, "CLUSTER", "MEET", b.IP, strconv.Itoa(testPort))
		}
	}
	for ordinal, shard := range s.shardOf {
		if primary := s.primaryOf(shard); primary != ordinal {
			s.do(ordinal, "CLUSTER", "REPLICATE", s.id(primary))
		}
	}
	for ordinal := range s.shardOf {
		s.await(ordinal, "cluster_state:ok", "CLUSTER", "INFO")
	}
}

func (s *system) primaryOf(shard int) int {
	if s.primaries != nil {
		return s.primaries[shard]
	}
	return slices.Index(s.shardOf, shard)
}

func (s *system) volume(ordinal int) string  { return filepath.Join(s.dir, s.pods[ordinal].Name) }
func (s *system) logFile(ordinal int) string { return s.volume(ordinal) + ".log" }

func (s *system) address(ordinal int) string {
	return net.JoinHostPort(s.pods[ordinal].IP, strconv.Itoa(testPort))
}

func (s *system) Start(ordinal int) {
	require.NoError(s.t, os.MkdirAll(s.volume(ordinal), 0o700))
	ip := s.pods[ordinal].IP
	args := slices.Concat([]string{
		"--bind", ip, "--bind-source-addr", ip, "--port", strconv.Itoa(testPort),
		"--dir", s.volume(ordinal), "--logfile", s.logFile(ordinal), "--appendonly", "yes", "--appendfsync", "no",
		"--cluster-enabled", "yes", "--cluster-announce-ip", ip, "--cluster-node-timeout", "3000",
		"--repl-diskless-sync-delay", "0", "--requirepass", adminPassword, "--masterauth", adminPassword,
		"--user", "handover", "on", ">" + userPassword,
	}, strings.Fields(documentedACL+" "+s.acl), s.config)
	s.procs[ordinal] = exec.Command(s.program, args...)
	s.procs[ordinal].SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // should the test panic
	require.NoError(s.t, s.procs[ordinal].Start())
}

// Stop kills the server, so that its volume is left as untidy as it can be.
func (s *system) Stop(ordinal int) {
	if proc := s.procs[ordinal]; proc != nil {
		_ = proc.Process.Kill() // It may have crashed.
		_ = proc.Wait()
		s.procs[ordinal] = nil
	}
}

func (s *system) Wipe(ordinal int) { require.NoError(s.t, os.RemoveAll(s.volume(ordinal))) }

func (s *system) Cluster() driver.Cluster {
	spec := s.spec
	cluster := driver.Cluster{Namespace: drivertest.Namespace, Name: "valkey", Spec: v1alpha1.Driver{Valkey: &spec}, Reach: &s.reach}
	for ordinal, pod := range s.pods {
		if s.procs[ordinal] != nil {
			cluster.Pods = append(cluster.Pods, pod)
		}
	}
	return cluster
}

func (s *system) WrongCredentials() (driver.Cluster, []string) {
	cluster := s.Cluster()
	cluster.Spec.Valkey.CredentialsSecret = "wrong"
	return cluster, []string{userPassword, "wrong-s3cret"}
}

// Load writes lists, which a move that ran twice would make longer.
func (s *system) Load() {
	require.NoError(s.t, s.eachKey(
		func(b valkey.Builder, key string) valkey.Completed { return b.Rpush().Key(key).Element(key).Build() },
		func(_ string, result valkey.ValkeyResult) error { return result.Error() }))
}

func (s *system) Verify() {
	s.eventually(func() error {
		return s.eachKey(
			func(b valkey.Builder, key string) valkey.Completed {
				return b.Lrange().Key(key).Start(0).Stop(-1).Build()
			},
			func(key string, result valkey.ValkeyResult) error {
				list, err := result.AsStrSlice()
				if err == nil {
					require.Equal(s.t, []string{key}, list)
				}
				return err
			})
	})
}

func (s *system) eachKey(build func(valkey.Builder, string) valkey.Completed, check func(string, valkey.ValkeyResult) error) error {
	client, err := s.connect(0, false)
	if err != nil {
		return err
	}
	defer client.Close()
	commands := make([]valkey.Completed, loadedKeys)
	for i := range commands {
		commands[i] = build(client.B(), keyName(i))
	}
	var first error
	for i, result := range client.DoMulti(s.t.Context(), commands...) {
		first = cmp.Or(first, check(keyName(i), result))
	}
	return first
}

func keyName(i int) string { return "key-" + strconv.Itoa(i) }

func (s *system) connect(ordinal int, single bool) (valkey.Client, error) {
	client, err := valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{s.address(ordinal)}, Password: adminPassword, TLSConfig: s.tls,
		ForceSingleClient: single, DisableCache: true, DisableRetry: true, AlwaysRESP2: true,
		ReadBufferEachConn: 16 << 10, WriteBufferEachConn: 16 << 10,
	})
	if err != nil && client != nil {
		client.Close()
	}
	return client, err
}

// do sends a command to one server as the administrator, until it is accepted.
func (s *system) do(ordinal int, words ...string) (reply string) {
	s.t.Helper()
	s.eventually(func() (err error) {
		reply, err = s.try(ordinal, words...)
		return err
	})
	return reply
}

func (s *system) try(ordinal int, words ...string) (string, error) {
	client, err := s.connect(ordinal, true)
	if err != nil {
		return "", err
	}
	defer client.Close()
	reply, err := client.Do(context.Background(), client.B().Arbitrary(words[0]).Args(words[1:]...).Build()).ToAny()
	return fmt.Sprint(reply), err
}

// await repeats a command until its reply contains the text.
func (s *system) await(ordinal int, text string, words ...string) {
	s.t.Helper()
	s.eventually(func() error {
		reply, err := s.try(ordinal, words...)
		if err == nil && !strings.Contains(reply, text) {
			return fmt.Errorf("%q on %s gives no %q: %s", words, s.pods[ordinal].Name, text, reply)
		}
		return err
	})
}

func (s *system) eventually(try func() error) {
	s.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		require.True(s.t, time.Now().Before(deadline), "%v", err)
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *system) id(ordinal int) string { return s.do(ordinal, "CLUSTER", "MYID") }

// requireShape checks, by each running server's own ROLE, that there are that many shards of that many copies.
func (s *system) requireShape(shards, copies int) {
	s.t.Helper()
	sizes := map[string]int{}
	for ordinal, pod := range s.pods {
		if s.procs[ordinal] == nil {
			continue
		}
		if role := strings.Fields(strings.Trim(s.do(ordinal, "ROLE"), "[]")); role[0] == "master" {
			sizes[pod.IP]++
		} else {
			sizes[role[1]]++
		}
	}
	require.Len(s.t, sizes, shards)
	for primary, size := range sizes {
		require.Equal(s.t, copies, size, "the copies of the shard of %s", primary)
	}
	require.Contains(s.t, s.do(0, "CLUSTER", "INFO"), fmt.Sprintf("cluster_size:%d\r\n", shards))
}
