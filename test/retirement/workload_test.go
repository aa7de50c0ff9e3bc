//go:build realnodes

package retirement

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/internal/guests"
	"github.com/handover-dev/handover/test/internal/realnodes"
	"github.com/handover-dev/handover/test/internal/streamload"
	"github.com/handover-dev/handover/test/internal/supervisor"
	"github.com/handover-dev/handover/test/internal/valkeyload"
	"github.com/handover-dev/handover/test/sandbox"
)

const (
	nodes    = 6
	keys     = 10_000
	messages = 10_000
	match    = 30 * time.Second
)

var shared = sandbox.Shared{Options: sandbox.Options{RealNodes: true, Nodes: nodes, NATSServers: 3, Replicas: 2}}

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

// workload is three Valkey primaries with a replica each, and five JetStream servers, all on node-local volumes.
type workload struct {
	*sandbox.Sandbox
	valkey  *valkeyload.Cluster
	lists   *valkeyload.Writer
	store   string
	streams *streamload.Load
}

func newWorkload(t testing.TB) *workload {
	w := &workload{Sandbox: shared.Get(t)}
	edits := []sandbox.Edit{sandbox.Set("DataCluster", "Replace", "spec", "onEviction"), sandbox.Set("DataCluster", "Delete", "spec", "volumes", "whenScaled")}
	w.valkey, w.store = valkeyload.Start(t, w.Sandbox, 3, 1, edits...), w.Example(t, "jetstream", edits...)
	w.lists, w.streams = w.valkey.Load(keys), streamload.Fill(t, w.Sandbox, w.store, messages)
	for namespace, app := range map[string]string{w.valkey.Namespace: "valkey", w.store: "store"} {
		require.NoError(t, w.Apply(t.Context(), namespace, fmt.Sprintf(
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, maxUnavailable: 1}}", app)))
	}
	return w
}

// busiest returns a node with members of both data systems, as few as there can be, and makes one of them a Valkey primary.
// No webhook sees the evictions of Handover's own namespace, so a drain is for a node with no server of the bus.
func (w *workload) busiest(t testing.TB, mayHoldBus bool) string {
	var chosen, member string
	fewest := 0
	for n := 1; n <= nodes; n++ {
		node := fmt.Sprint("node-", n)
		pods := w.PodsOn(t, node)
		with := func(prefix string) []string {
			return slices.DeleteFunc(slices.Clone(pods), func(pod string) bool { return !strings.HasPrefix(pod, prefix) })
		}
		valkeys, stores := with(w.valkey.Namespace+"/valkey-"), with(w.store+"/store-")
		bus := len(with(supervisor.Release+"/handover-nats-")) > 0
		if len(valkeys) > 0 && len(stores) > 0 && (mayHoldBus || !bus) && (chosen == "" || len(valkeys)+len(stores) < fewest) {
			chosen, member, fewest = node, strings.TrimPrefix(valkeys[0], w.valkey.Namespace+"/"), len(valkeys)+len(stores)
		}
	}
	require.NotEmpty(t, chosen, "no node has members of both")
	sandbox.Eventually(t, member+" to be a primary", func(context.Context) error {
		if strings.HasPrefix(w.valkey.Ask(member, "role"), "master") {
			return nil
		}
		w.valkey.Ask(member, "cluster", "failover")
		return errors.New("it is a replica")
	})
	w.valkey.AwaitPrimaries(3)
	return chosen
}

// seat gives a node a session and a warming web pod. The function that it returns removes them.
func (w *workload) seat(t testing.TB, node string) (*guests.Guests, func()) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	seated, err := guests.Seat(ctx, w.Sandbox, w.Namespace(t), node)
	require.NoError(t, err)
	t.Log(node, "has", w.PodsOn(t, node))
	return seated, func() { w.MustRun(t, "kubectl", "delete", "fleet/arena", "deployment/web", "-n", seated.Namespace) }
}

// method is a way to empty a node.
type method func(node string) []string

func retire(node string) []string { return []string{"handover", "retire", node, "--timeout=15m"} }

// drain needs --force for game servers, whose pods have no controller. It still evicts them.
func drain(node string) []string {
	return []string{"kubectl", "drain", node, "--force", "--delete-emptydir-data", "--timeout=15m"}
}

func (w *workload) empty(t testing.TB, node string, by method) {
	args := by(node)
	output, err := w.Run(t.Context(), args[0], args[1:]...)
	require.NoError(t, err)
	t.Log(output)
	require.Empty(t, w.PodsOn(t, node))
}

// powerOff returns once Kubernetes has noticed. The function that it returns gives the node back to the cluster.
func (w *workload) powerOff(t testing.TB, name string) (giveBack func()) {
	node := w.machine(t, name)
	require.NoError(t, node.PowerOff(t.Context()))
	w.MustRun(t, "kubectl", "wait", "node/"+name, "--for=condition=Ready=Unknown", "--timeout=3m")
	return func() {
		require.NoError(t, node.PowerOn(t.Context()))
		w.MustRun(t, "kubectl", "uncordon", name)
	}
}

func (w *workload) machine(t testing.TB, name string) realnodes.Node {
	cluster, err := w.Machines()
	require.NoError(t, err)
	node, err := cluster.Node(name)
	require.NoError(t, err)
	return node
}
