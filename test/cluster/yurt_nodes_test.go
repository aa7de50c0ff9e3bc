//go:build realnodes

package cluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/realnodes"
	"github.com/handover-dev/handover/test/sandbox"
)

const dropIn = "/etc/systemd/system/kubelet.service.d/zz-handover.conf"

type yurtCluster struct {
	*sandbox.Sandbox
	machines realnodes.Cluster
}

// startYurt turns the node-converter on for one test, and loads the stand-in hub under each tag.
func startYurt(t *testing.T, tags ...string) yurtCluster {
	s := shared.Get(t)
	machines, err := s.Machines()
	require.NoError(t, err)
	hub, err := programs.YurtHub.Install(t.Context())
	require.NoError(t, err)
	for _, tag := range tags {
		require.NoError(t, machines.LoadPrograms(t.Context(), "stand-in/yurthub:"+tag, hub))
	}
	y := yurtCluster{s, machines}
	if len(podsOf(t, s, "node-converter")) == 0 {
		helmUpgrade(t, s, "--set=services.node-converter.enabled=true")
		t.Cleanup(func() { helmUpgrade(t, s, "--set=services.node-converter.enabled=false") })
	}
	t.Cleanup(func() { y.remove(t) })
	return y
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
}

// apply takes the fields of the spec, as YAML in flow style.
func (y yurtCluster) apply(t *testing.T, fields string) {
	t.Helper()
	require.NoError(t, y.Apply(t.Context(), "", `{apiVersion: operator.openyurt.io/v1alpha1, kind: YurtCluster, metadata: {name: cluster},
		spec: {imageRepository: stand-in, yurtVersion: v1.7.0, yurtTunnel: {enabled: false}, `+fields+"}}"))
}

// await returns the status once it is about the present spec, and the condition holds.
func (y yurtCluster) await(t *testing.T, what string, holds func(yurt.YurtCluster) bool) (status yurt.YurtClusterStatus) {
	t.Helper()
	sandbox.Eventually(t, what, func(ctx context.Context) error {
		var cluster yurt.YurtCluster
		err := y.Client.Get(ctx, client.ObjectKey{Name: yurt.Name}, &cluster)
		if status = cluster.Status; err == nil && (status.ObservedGeneration != cluster.Generation || !holds(cluster)) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

// remove also works in a test's cleanup.
func (y yurtCluster) remove(t *testing.T) {
	t.Helper()
	_, err := y.Run(context.Background(), "kubectl", "delete", "yurtcluster", yurt.Name, "--ignore-not-found", "--timeout=3m")
	require.NoError(t, err)
}

func (y yurtCluster) requireReady(t *testing.T, node yurtNode) {
	t.Helper()
	y.MustRun(t, "kubectl", "wait", "node/"+node.Name, "--for=condition=Ready", "--timeout=0")
}

// startWitnesses runs a pod on each node. It returns a function that names each pod's running container, if it has one.
func (y yurtCluster) startWitnesses(t *testing.T, nodes []yurtNode) func() map[string]string {
	namespace := y.Namespace(t)
	for _, node := range nodes {
		require.NoError(t, y.Client.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "on-" + node.Name},
			Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "idle", Image: sandbox.IdleImage}}},
		}))
	}
	y.MustRun(t, "kubectl", "wait", "-n", namespace, "pods", "--all", "--for=condition=Ready", "--timeout=3m")
	return func() map[string]string {
		var pods corev1.PodList
		require.NoError(t, y.Client.List(t.Context(), &pods, client.InNamespace(namespace)))
		require.Len(t, pods.Items, len(nodes))
		containers := map[string]string{}
		for _, pod := range pods.Items {
			containers[pod.Name] = ""
			if status := pod.Status.ContainerStatuses[0]; status.State.Running != nil {
				containers[pod.Name] = status.ContainerID
			}
		}
		return containers
	}
}

type yurtNode struct {
	realnodes.Node
	address string
}

func (y yurtCluster) node(t *testing.T, name string) yurtNode {
	node, err := y.machines.Node(name)
	require.NoError(t, err)
	return yurtNode{node, y.MustRun(t, "kubectl", "get", "node", name, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)}
}

func (n yurtNode) shell(t *testing.T, script string) string {
	t.Helper()
	output, err := n.Run(t.Context(), "busybox", "sh", "-ec", script)
	require.NoError(t, err)
	return strings.TrimSpace(output)
}

func (n yurtNode) has(t *testing.T, path string) bool {
	return n.shell(t, "if [ -e "+path+" ]; then echo yes; fi") == "yes"
}

func (n yurtNode) pidOf(t *testing.T, service string) string {
	return n.shell(t, "systemctl show --property=MainPID --value "+service)
}

func (n yurtNode) commandOf(t *testing.T, service string) string {
	return n.shell(t, "busybox tr '\\0' ' ' </proc/"+n.pidOf(t, service)+"/cmdline")
}

// files lists the type, mode, owner and content of all in the folders that a conversion could write to.
// It leaves out only what the kubelet and the runtime keep about pods.
func (n yurtNode) files(t *testing.T) []string {
	const find = `busybox find /etc $(busybox find /usr -maxdepth 1 -name local) /usr/lib/systemd/system /var/lib -xdev ` +
		`\( -path /var/lib/containerd -o -path /var/lib/cni -o -path /var/lib/volumes -o -path /var/lib/kubelet/pods -o -path '/var/lib/kubelet/*_state' \) -prune -o `
	lines := strings.Split(n.shell(t, find+`-exec busybox stat -c '%N %A %u:%g' {} + ;`+find+`-type f -exec busybox sha256sum {} +`), "\n")
	require.True(t, slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "  /var/lib/kubelet/kubeadm-flags.env") }))
	slices.Sort(lines)
	return lines
}

var kubeletWatch = regexp.MustCompile(`in_flight_requests_collector\{client="kubelet/[^}]*resource="pods"[^}]*verb="watch"\} [1-9]`)

// usesHub asks on the node itself, as the hub listens only on its loopback.
func (n yurtNode) usesHub(ctx context.Context) error {
	metrics, err := n.Run(ctx, "busybox", "wget", "-Y", "off", "-qO-", "http://127.0.0.1:10267/metrics")
	if err == nil && !kubeletWatch.MatchString(metrics) {
		err = errors.New("the hub's metrics show no such watch")
	}
	return err
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
