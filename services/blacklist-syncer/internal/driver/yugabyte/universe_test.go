package yugabyte_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/drivertest"
	"github.com/handover-dev/handover/services/blacklist-syncer/internal/driver/yugabyte"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const tablets = 10

// layout is how a universe was installed. The zero value is the chart's default, with five tablet servers.
type layout struct {
	// zones each get a release in a namespace of that name, with one master. The driver manages the first.
	zones []string
	// servers is the number of tablet servers in each release.
	servers int
	// twin adds one more to the first release, which is not started.
	twin bool
	// prefix is the full name and a dash, in the chart's new naming style.
	prefix string
	// domain is the tablet servers' broadcast host after the pod's name, if not the pod's DNS name.
	domain string
	flags  []string
	tls    *v1alpha1.YugabyteTLS
}

// node is a master or a tablet server.
type node struct {
	driver.Pod
	kind, domain string
	kill         func() // nil while it is stopped
}

func (n *node) host() string { return n.Name + "." + n.domain }

// universe is a simulated YugabyteDB, and a [drivertest.System].
type universe struct {
	simulator
	layout
	dir     string
	spec    v1alpha1.YugabyteDriver
	reach   drivertest.Reach
	nodes   []*node
	masters []*node
	members []*node // the first release's tablet servers
}

// start returns a loaded universe and an operator for it.
func start(t *testing.T, l layout) (*universe, *drivertest.Operator) {
	t.Parallel()
	u, o := installEmpty(t, l)
	u.Load()
	return u, o
}

func installEmpty(t *testing.T, l layout) (*universe, *drivertest.Operator) {
	u := install(t, l)
	return u, drivertest.NewOperator(t, yugabyte.Open, u)
}

func install(t *testing.T, l layout) *universe {
	addresses := drivertest.NewPods("", 20)
	u := &universe{simulator: simulator{t, addresses[0].IP + ":7900"}, layout: l, dir: t.TempDir()}
	u.spec.TLS = l.tls
	if l.prefix != "" {
		u.spec.MasterService = l.prefix + "yb-masters"
	}
	add := func(kind, namespace string, first, end int) (added []*node) {
		service := fmt.Sprintf("%syb-%ss.%s.svc", l.prefix, kind, namespace)
		for ordinal := first; ordinal < end; ordinal++ {
			name := fmt.Sprintf("%syb-%s-%d", l.prefix, kind, ordinal)
			pod := driver.Pod{Namespace: namespace, Name: name, IP: addresses[len(u.nodes)+1].IP, Host: name + "." + service}
			n := &node{Pod: pod, kind: kind, domain: service + ".cluster.local"}
			if kind == "tserver" {
				n.domain = cmp.Or(l.domain, n.domain)
			}
			added, u.nodes = append(added, n), append(u.nodes, n)
		}
		return added
	}
	namespaces := l.zones
	if namespaces == nil {
		namespaces = []string{drivertest.Namespace}
	}
	for i, namespace := range namespaces {
		u.masters = append(u.masters, add("master", namespace, 0, 3/len(namespaces))...)
		if servers := add("tserver", namespace, 0, cmp.Or(l.servers, 5)); i == 0 {
			u.members = servers
		}
	}
	started := slices.Clone(u.nodes)
	if l.twin {
		u.members = append(u.members, add("tserver", namespaces[0], len(u.members), len(u.members)+1)...)
	}
	if l.tls != nil {
		u.reach.SetSecret(l.tls.Secret, u.issueCertificates())
	}

	run(t, "universe", "--until-stdin-closes", "--listen", u.address, "--zones="+strings.Join(l.zones, ","),
		"--switches", `{"moveInterval":"5ms", "deadAfter":"0s", "blankFor":"0s", "grace":"0s"}`)
	u.startNodes(u.masters[0]) // so that it leads
	u.startNodes(slices.DeleteFunc(started, func(n *node) bool { return n.kill != nil })...)
	return u
}

func (u *universe) volume(n *node) string { return filepath.Join(u.dir, n.Namespace, n.Name) }

func (u *universe) startNodes(nodes ...*node) {
	u.await("the simulator", func(truth) bool { return true })
	for _, n := range nodes {
		args := []string{n.kind, "--universe", u.address, "--ip", n.IP, "--name", n.Name, "--domain", n.domain, "--zone", n.Namespace, "--data", u.volume(n)}
		if u.tls != nil {
			args = append(args, "--certs", u.dir, fmt.Sprint("--web-tls=", u.tls.Web))
		}
		n.kill = run(u.t, append(args, u.flags...)...)
	}
	for _, n := range nodes {
		u.await(n.Name+" to join", func(now truth) bool { return slices.Contains(now.Running, n.host()) })
	}
}

func (u *universe) stopNode(n *node) {
	if n.kill == nil {
		return
	}
	n.kill()
	n.kill = nil
	u.await(n.Name+" to stop", func(now truth) bool { return !slices.Contains(now.Running, n.host()) })
}

func pods(nodes []*node, keep func(*node) bool) (kept []driver.Pod) {
	for _, n := range nodes {
		if n.kill != nil && keep(n) {
			kept = append(kept, n.Pod)
		}
	}
	return kept
}

func (u *universe) Cluster() driver.Cluster {
	namespace := u.members[0].Namespace
	ours := func(n *node) bool { return n.Namespace == namespace }
	u.reach.SetPods(pods(u.nodes, func(*node) bool { return true })...)
	u.reach.SetService(u.prefix+"yb-masters", pods(u.masters, ours)...)
	return driver.Cluster{Namespace: namespace, Name: "yugabyte", Spec: v1alpha1.Driver{Yugabyte: new(u.spec)}, Pods: pods(u.members, ours), Reach: &u.reach}
}

func (u *universe) Start(ordinal int) { u.startNodes(u.members[ordinal]) }
func (u *universe) Stop(ordinal int)  { u.stopNode(u.members[ordinal]) }
func (u *universe) Wipe(ordinal int) {
	require.NoError(u.t, os.RemoveAll(u.volume(u.members[ordinal])))
}

func (u *universe) Load() {
	u.create(table{Tablets: tablets})
	u.awaitIdle()
}

// Verify checks that every tablet has all its replicas, and that the config kept its settings.
func (u *universe) Verify() {
	now := u.truth()
	require.GreaterOrEqual(u.t, now.Tablets, tablets)
	require.Zero(u.t, now.Short, "tablets short of replicas")
	require.NotContains(u.t, strings.Join(now.Harm, "\n"), "cluster config")
}

// unharmed also checks that no server was stopped with tablets, or given any afterwards.
func (u *universe) unharmed() {
	u.t.Helper()
	u.Verify()
	require.Empty(u.t, u.truth().Harm)
}

func (u *universe) entry(ordinal int) entry { return entry{u.members[ordinal].host(), 9100} }
func (u *universe) holds(ordinal int) int   { return u.truth().Replicas[u.members[ordinal].host()] }

// drainOnce makes one call of Drain.
func drainOnce(t *testing.T, o *drivertest.Operator, members ...driver.Member) []driver.Draining {
	t.Helper()
	progress, err := o.Driver().Drain(t.Context(), members)
	require.NoError(t, err)
	return progress
}

// drainPartly lets that many moves finish, and no more.
func (u *universe) drainPartly(o *drivertest.Operator, member driver.Member, moves int) {
	u.t.Helper()
	u.set(switches{"moveBudget": moves})
	drainOnce(u.t, o, member)
	u.await("the moves", func(now truth) bool { return now.Switches.MoveBudget == 0 && now.Moving == 0 })
}

func requireReason(t *testing.T, reason string, blocker *events.Blocker) {
	t.Helper()
	require.NotNil(t, blocker, "want %s", reason)
	require.Equal(t, reason, blocker.Reason, "%s", blocker)
}

// requireDoubt checks that the member is not proven empty, and why.
func requireDoubt(t *testing.T, o *drivertest.Operator, member driver.Member, reason string) {
	t.Helper()
	proof, err := o.Driver().Prove(t.Context(), member)
	require.NoError(t, err)
	requireReason(t, reason, proof.Doubt)
}

func requireFault(t *testing.T, cluster driver.Cluster, reason string) events.Blocker {
	t.Helper()
	d, err := yugabyte.Open(t.Context(), cluster)
	if err == nil {
		defer d.Close()
		_, err = d.Survey(t.Context())
	}
	var fault *driver.Fault
	require.ErrorAs(t, err, &fault)
	require.Equal(t, reason, fault.Reason, "%v", err)
	return events.Blocker(*fault)
}

func requireAbort(t *testing.T, reason string, err error) {
	t.Helper()
	var abort *driver.Abort
	require.ErrorAs(t, err, &abort)
	require.Equal(t, reason, abort.Reason, "%v", err)
}

// clearOnce calls Clear once, and returns what it waits for.
func clearOnce(t *testing.T, o *drivertest.Operator, member driver.Member) *events.Blocker {
	t.Helper()
	o.Reopen()
	blocker, err := o.Driver().Clear(t.Context(), member)
	require.NoError(t, err)
	return blocker
}

func admitOnce(t *testing.T, o *drivertest.Operator, member driver.Member) *events.Blocker {
	t.Helper()
	o.Reopen()
	blocker, err := o.Driver().Admit(t.Context(), []driver.Member{member}, nil)
	require.NoError(t, err)
	return blocker
}
