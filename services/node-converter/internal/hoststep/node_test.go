package hoststep

import (
	"context"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// A node is a folder with real files, and a simulated systemd, kubelet, hub and API server on a simulated clock.
// test/cluster runs the same step against the real ones.
type node struct {
	t       *testing.T
	root    string
	stage   string
	machine hostmachine.Machine

	mu sync.Mutex
	simulation
	// The step is killed after its killAt-th write or command.
	writes, killAt int
	afterWrite     func()
}

// onNode runs a test on a node of one of the layouts in testdata.
func onNode(t *testing.T, layout string, test func(t *testing.T, n *node)) {
	t.Helper()
	root, stage := t.TempDir(), t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		n := &node{t: t, root: root, stage: stage}
		n.machine = hostmachine.Machine{
			Root: root, Loopback: netip.MustParseAddr("127.0.0.1"), Run: n.run, Dial: n.dial,
			Sync: func(*os.File) error { n.wrote(); return nil },
		}
		n.install("common")
		n.install(layout)
		n.issueCredentials(time.Hour)
		n.boot()
		var background sync.WaitGroup
		ctx, cancel := context.WithCancel(t.Context())
		background.Go(func() { n.live(ctx) })
		defer background.Wait()
		defer cancel()
		test(t, n)
	})
}

func (n *node) install(archive string) {
	files, err := txtar.ParseFile(filepath.Join("testdata", archive+".txtar"))
	require.NoError(n.t, err)
	for _, file := range files.Files {
		n.write(file.Name, string(file.Data))
	}
}

func (n *node) write(name, content string) {
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.root+name), 0o755))
	require.NoError(n.t, os.WriteFile(n.root+name, []byte(content), 0o644))
}

func (n *node) read(name string) string {
	content, _ := os.ReadFile(n.root + name)
	return string(content)
}

func (n *node) edit(name, old, replacement string) {
	require.Contains(n.t, n.read(name), old)
	n.write(name, strings.Replace(n.read(name), old, replacement, 1))
}

func (n *node) remove(name string) { require.NoError(n.t, os.RemoveAll(n.root+name)) }

// files returns the mode and content of all that is on the node's disk, logs aside.
func (n *node) files() map[string]string {
	files := map[string]string{}
	require.NoError(n.t, filepath.WalkDir(n.root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, n.root)
		if err != nil || name == "/proc" || name == "/var/log" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		files[name] = info.Mode().String()
		if info.Mode().IsRegular() {
			files[name] += n.read(name)
		} else if !info.IsDir() {
			files[name] += n.machine.ReadLink(name)
		}
		return err
	}))
	return files
}

type killed struct{}

func (n *node) wrote() {
	if n.afterWrite != nil {
		n.afterWrite()
	}
	if n.writes++; n.writes == n.killAt {
		panic(killed{})
	}
}

// try carries out an order, unless the step is killed first.
func (n *node) try(order hostwork.Order) (report hostwork.Report, ended bool) {
	s := &step{machine: n.machine, ownProgram: filepath.Join(n.stage, "handover"), hubProgram: filepath.Join(n.stage, "yurthub")}
	require.NoError(n.t, os.WriteFile(s.ownProgram, []byte("handover"), 0o755))
	require.NoError(n.t, os.WriteFile(s.hubProgram, []byte(order.Hub.Image), 0o755))
	defer func() {
		if cause := recover(); cause != nil && cause != (killed{}) {
			panic(cause)
		}
	}()
	report, err := s.carryOut(n.t.Context(), order)
	require.NoError(n.t, err)
	return report, true
}

// killAfter kills the step after that many writes, and reports whether it had that many.
func (n *node) killAfter(writes int, order hostwork.Order) bool {
	n.killAt = n.writes + writes
	_, ended := n.try(order)
	n.killAt = 0
	return !ended
}

// killWhen kills the step at the first write after which a condition holds.
func (n *node) killWhen(order hostwork.Order, condition func() bool) {
	n.afterWrite = func() {
		if condition() {
			panic(killed{})
		}
	}
	_, ended := n.try(order)
	n.afterWrite = nil
	require.False(n.t, ended, "the step ended before it could be killed")
}

func (n *node) expect(order hostwork.Order, outcome hostwork.Outcome, reason hostwork.Reason) hostwork.Report {
	n.t.Helper()
	report, _ := n.try(order)
	require.Equal(n.t, fmt.Sprint(outcome, " ", reason), fmt.Sprint(report.Outcome, " ", report.Reason), report.Message)
	return report
}

func (n *node) do(order hostwork.Order) hostwork.Report {
	n.t.Helper()
	return n.expect(order, hostwork.Done, "")
}

// leaveAlone lets the guard run, if systemd has started one.
func (n *node) leaveAlone() {
	if n.has(func(s *simulation) bool { return s.guard != nil }) {
		require.NoError(n.t, (&step{machine: n.machine}).guard(n.t.Context()))
		n.set(func(*simulation) { n.end(&n.guard) })
	}
}

func (n *node) set(change func(*simulation)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.simulation)
}

func (n *node) has(condition func(*simulation) bool) (holds bool) {
	n.set(func(s *simulation) { holds = condition(s) })
	return holds
}

func (n *node) isRedirected() bool { return n.has((*simulation).kubeletUsesHub) }

func (n *node) requireConverted() {
	n.t.Helper()
	require.True(n.t, n.isRedirected(), "the kubelet does not use the hub")
	report := n.do(inspect)
	require.Equal(n.t, hostwork.Converted, report.State)
	require.Empty(n.t, report.Drift)
}

// requirePlain checks that the node works without a hub and has its original files, but for those named.
func (n *node) requirePlain(original map[string]string, except ...string) {
	n.t.Helper()
	require.True(n.t, n.has(func(s *simulation) bool { return s.kubelet != nil && !s.kubeletUsesHub() }), "the kubelet does not run directly")
	require.True(n.t, n.has(func(s *simulation) bool { return s.hub == nil && s.guard == nil }), "a hub or the guard still runs")
	now := n.files()
	for _, name := range except {
		delete(now, name)
	}
	require.Equal(n.t, original, now)
}

const (
	asService   = "v1.7.0"
	asStaticPod = "v1.6.1"
)

// convert makes an order from a hub's version and extraArgs of the form name=value.
func convert(revision, version string, extraArgs ...string) hostwork.Order {
	o := order(hostwork.Convert, revision)
	o.Hub = hostwork.Hub{Role: hostwork.Edge, Image: "openyurt/yurthub:" + version, Version: version, ExtraArgs: map[string]string{}}
	for _, arg := range extraArgs {
		name, value, _ := strings.Cut(arg, "=")
		o.Hub.ExtraArgs[name] = value
	}
	return o
}

func order(action hostwork.Action, revision string) hostwork.Order {
	return hostwork.Order{Action: action, Node: "node-1", Revision: revision, PatienceSeconds: 2, SteadySeconds: 1}
}

var (
	revert  = order(hostwork.Revert, "last")
	inspect = order(hostwork.Inspect, "")
)

func eachLauncher(t *testing.T, test func(t *testing.T, n *node, version string)) {
	for _, version := range []string{asService, asStaticPod} {
		t.Run(version, func(t *testing.T) { onNode(t, "deb", func(t *testing.T, n *node) { test(t, n, version) }) })
	}
}
