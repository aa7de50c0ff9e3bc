package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/supervisor"
	"github.com/handover-dev/handover/test/internal/wait"
	"github.com/handover-dev/handover/test/sandbox"
)

const runMain = "HANDOVER_SANDBOX_TEST_RUNS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
	}
	os.Exit(m.Run())
}

// expect runs this program, away from the checkout, and returns its output.
func expect(t *testing.T, status int, args ...string) string {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), runMain+"=1")
	output, _ := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v\n%s", args, output)
	return string(output)
}

// install fills the cache, as nothing can be built away from the checkout.
func install(t *testing.T, more ...programs.Source) programs.Paths {
	paths, err := programs.Install(t.Context(), append(more, programs.Kubernetes, programs.Etcd, programs.NATSServer)...)
	require.NoError(t, err)
	return paths
}

// newDir has a name that is awkward for a shell, and too long for a socket.
func newDir(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "it's a "+strings.Repeat("long ", 20)+"name")
	t.Cleanup(func() { require.NoError(t, ignoreNotRunning(supervisor.Down(context.Background(), dir))) })
	return dir
}

func ignoreNotRunning(err error) error {
	if errors.Is(err, supervisor.ErrNotRunning) {
		return nil
	}
	return err
}

func TestUpRestartDown(t *testing.T) {
	paths := install(t, programs.Handover)
	t.Setenv("PATH", filepath.Dir(paths["handover"])+":"+os.Getenv("PATH"))
	dir := newDir(t)

	expect(t, 0, "up", "--dir", dir, "--example", "jetstream", "--replicas", "2")
	ready, err := exec.Command("sh", "-c", `. "$0/env" && handover --help >/dev/null &&
		kubectl -n demo get datacluster store -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}'`, dir).CombinedOutput()
	require.NoError(t, err, "%s", ready)
	require.Equal(t, "True", string(ready))

	require.Contains(t, expect(t, 1, "up", "--dir", dir), "already running")
	require.Contains(t, expect(t, 1, "restart", "--dir", dir, "planer"), "choose from nats, watcher, planner")
	require.Contains(t, expect(t, 1, "restart", "--dir", dir, "planner", "--wipe"), "only nats can be wiped")

	expect(t, 0, "restart", "--dir", dir, "planner-2")
	running, err := sandbox.Attach(t.Context(), dir)
	require.NoError(t, err)
	for _, component := range running.Components {
		if component.Service == "planner" {
			log, err := os.ReadFile(component.Log)
			require.NoError(t, err)
			require.Equal(t, component.Name == "planner-2", strings.Contains(string(log), "killed, exit status 137"))
			require.NoError(t, wait.HTTP(component.URL+"/healthz")(t.Context()))
		}
	}

	expect(t, 0, "restart", "--dir", dir, "nats", "--wipe")
	bus, err := nats.Connect(running.NATSURL)
	require.NoError(t, err)
	defer bus.Close()
	js, err := jetstream.New(bus)
	require.NoError(t, err)
	_, err = js.StreamNameBySubject(t.Context(), "handover.request.demo.scale")
	require.NoError(t, err, "restart returned before requests could be taken")

	expect(t, 0, "down", "--dir", dir)
	require.Empty(t, process.Owner{Dir: dir}.Running())
	require.NoDirExists(t, filepath.Join(dir, "volumes"))
	require.FileExists(t, filepath.Join(dir, "logs", "kube-apiserver.log"))
	require.Contains(t, expect(t, 1, "restart", "--dir", dir, "nats"), "no sandbox is running")
	expect(t, 0, "down", "--dir", dir)
}

func TestDownCleansUpAfterAKilledSupervisor(t *testing.T) {
	install(t)
	dir := newDir(t)
	expect(t, 0, "up", "--dir", dir, "--services=none", "--nodes=1")
	running, err := sandbox.Attach(t.Context(), dir)
	require.NoError(t, err)
	require.NoError(t, running.Apply(t.Context(), sandbox.Demo, `
apiVersion: v1
kind: Pod
metadata: {name: parent}
spec:
  containers: [{name: main, image: ignored, command: [sh, -c, "sleep 600 & echo $! $PPID; wait"]}]
`))
	var orphan, supervisorPID int
	sandbox.Eventually(t, "the pod", func(context.Context) error {
		log, _ := os.ReadFile(filepath.Join(dir, "logs", "pods", "demo", "parent", "main.log"))
		_, err := fmt.Sscanln(string(log), &orphan, &supervisorPID)
		return err
	})

	require.NoError(t, syscall.Kill(supervisorPID, syscall.SIGKILL))
	sandbox.Eventually(t, "all but the orphan to die", func(context.Context) error {
		if left := (process.Owner{Dir: dir}).Running(); !slices.Equal(left, []int{orphan}) {
			return fmt.Errorf("these run: %v", left)
		}
		return nil
	})
	expect(t, 0, "down", "--dir", dir)
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", orphan))
	require.Empty(t, commandLine)
	require.NoDirExists(t, filepath.Join(dir, "etcd"))
}

func TestMisuseIsExplainedAndChangesNothing(t *testing.T) {
	dir := t.TempDir()
	for flag, message := range map[string]string{
		"--example=jetstrem": `no example "jetstrem"; choose from`,
		"--services=planer":  `no service "planer"; choose from`,
		"--nats-servers=2":   "1 or 3 servers",
		"--nodes=0":          "at least 1",
		"--replicas=-1":      "1 to 99 replicas",
	} {
		require.Contains(t, expect(t, 2, "up", "--dir", dir, flag), message)
	}
	require.Contains(t, expect(t, 2, "up"), `"dir" not set`)

	theirs := filepath.Join(dir, "bin")
	require.NoError(t, os.WriteFile(theirs, nil, 0o644))
	require.Contains(t, expect(t, 1, "up", "--dir", dir, "--services=none"), "its bin would be overwritten")
	require.Contains(t, expect(t, 0, "down", "--dir", dir), "Nothing to do")
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Equal(t, []string{theirs}, left)
}
