//go:build packaging

package packaging

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDocker(t *testing.T) {
	host := dockerHost(t)
	t.Run("Playground", func(t *testing.T) { testPlayground(t, host) })
	t.Run("Dockerfile", func(t *testing.T) {
		host.run(t, "docker", "build", "-f", "deploy/Dockerfile", "--build-arg", "VERSION="+version, "-t", "handover", ".")
		require.Contains(t, host.run(t, "docker", "run", "--rm", "--network=none", "--read-only", "handover", "version"), version)
	})
}

// testPlayground follows docs/playground.md.
func testPlayground(t *testing.T, host shell) {
	const kubeconfig = "deploy/playground/kubeconfig"
	compose := host.with("docker", "compose")
	user, inside := host.with("KUBECONFIG="+kubeconfig), compose.with("exec", "-T", "shell")
	t.Cleanup(func() {
		if t.Failed() {
			logs, err := compose.try(context.Background(), "logs", "--tail=25")
			t.Log(logs, err)
		}
	})
	clusterID := func() string {
		return user.run(t, "kubectl", "get", "namespace/demo", "-o", "jsonpath={.metadata.uid}")
	}

	t.Log("The first `up` builds the image")
	compose.run(t, "up", "--wait")
	require.Equal(t, checkoutOwner+" 600", host.run(t, "stat", "-c", "%u:%g %a", kubeconfig))
	require.ElementsMatch(t, []string{"127.0.0.1:4222", "127.0.0.1:16443"}, published(t, host))
	first := clusterID()

	t.Log("Scaling the services leaves the cluster as it is")
	compose.run(t, "up", "--wait", "--scale", "watcher=2", "--scale", "planner=3", "--scale", "blacklist-syncer=2", "--scale", "availability-tracker=2", "--scale", "allocator=2", "--scale", "swap-coordinator=2")
	for service, replicas := range map[string]int{"watcher": 2, "planner": 3, "blacklist-syncer": 2, "availability-tracker": 2, "allocator": 2, "swap-coordinator": 2} {
		require.Len(t, strings.Fields(compose.run(t, "ps", "--quiet", "--status=running", service)), replicas, service)
	}
	require.Equal(t, first, clusterID())

	requireShrink(t, user, inside)
	t.Log(inside.run(t, "handover", "doctor"))

	t.Log("A game server turns Ready through its sidecar, and is allocated")
	user.run(t, "kubectl", "apply", "-n", "demo", "-f", "deploy/examples/fleet/fleet.yaml")
	user.run(t, "kubectl", "wait", "fleet/arena", "-n", "demo", "--for=condition=Ready", "--timeout=2m")
	require.Contains(t, inside.run(t, "handover", "allocate", "--fleet", "arena", "-n", "demo"), "arena-")

	t.Log("NATS keeps the record over a restart of its own")
	compose.run(t, "restart", "nats")
	compose.run(t, "up", "--wait", "--no-deps", "nats")
	require.Contains(t, inside.run(t, "kubectl", "handover", "get", "operations", "-n", "demo"), "store")

	t.Log("After a stop, the cluster and the bus both start afresh, here on other ports")
	compose.run(t, "stop")
	host.with("PLAYGROUND_API_PORT=26443", "PLAYGROUND_NATS_PORT=24222", "docker", "compose").run(t, "up", "--wait", "--scale", "watcher=2")
	require.NotEqual(t, first, clusterID())
	require.NotContains(t, user.run(t, "NATS_URL=nats://127.0.0.1:24222", "handover", "get", "operations", "-n", "demo"), "store")

	t.Log("The guard holds a direct resize through either watcher, and has it done safely")
	resize := user.with("kubectl", "patch", "statefulset/store", "-n", "demo", "-p", `{"spec":{"replicas":4}}`, "-o", "jsonpath={.spec.replicas}")
	for _, watcher := range strings.Fields(compose.run(t, "ps", "--quiet", "watcher")) {
		host.run(t, "docker", "stop", watcher)
		_, err := resize.try(t.Context(), "--dry-run=server", "--warnings-as-errors")
		require.ErrorContains(t, err, "would be held at 5")
		compose.run(t, "up", "--wait", "--no-deps", "--scale", "watcher=2", "watcher")
	}
	require.Equal(t, "5", resize.run(t))
	user.run(t, "kubectl", "wait", "statefulset/store", "-n", "demo", "--for=jsonpath={.status.replicas}=4", "--timeout=5m")

	compose.run(t, "down", "--volumes")
	require.Empty(t, host.run(t, "docker", "ps", "--all", "--quiet")+host.run(t, "docker", "volume", "ls", "--quiet"))
}

// published lists the addresses on which the host listens.
func published(t *testing.T, host shell) (addresses []string) {
	for line := range strings.Lines(host.run(t, "ss", "--listening", "--tcp", "--numeric", "--no-header")) {
		const localAddress = 3
		addresses = append(addresses, strings.Fields(line)[localAddress])
	}
	return addresses
}
