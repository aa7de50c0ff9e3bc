package hoststep

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

var aNode = findings{loopback: "127.0.0.1", nodeIP: "10.0.0.7", server: "https://api.test:6443", staticPods: "/etc/kubernetes/manifests"}

func TestEachReleaseGetsOnlyFlagsThatItKnows(t *testing.T) {
	common := []string{"v", "server-addr", "node-name", "nodepool-name", "working-mode", "bind-address"}
	for version, more := range map[string][]string{
		"v0.6.1": nil,
		"v1.1.1": {"bind-proxy-address", "enable-node-pool"},
		"v1.4.4": {"bind-proxy-address", "enable-node-pool", "namespace", "bootstrap-mode"},
		"v1.7.0": {"bind-proxy-address", "enable-node-pool", "namespace", "bootstrap-mode", "node-ip"},
		"latest": {"bind-proxy-address", "enable-node-pool", "namespace", "bootstrap-mode", "node-ip"},
	} {
		var names []string
		for name := range hubFlags(convert("1", version), aNode) {
			names = append(names, name)
		}
		require.ElementsMatch(t, append(more, common...), names, version)
	}
}

func TestExtraArgsReachTheHubAsWritten(t *testing.T) {
	extra := []string{"--server-addr=https://balancer:443", `note=50% of "$(HOME)" \`, "profiling="}
	service, err := planHub(convert("1", asService, extra...), aNode)
	require.NoError(t, err)
	require.Contains(t, service.Files[0].Content, ` "--note=50%% of \"$$(HOME)\" \\" "--profiling" "--server-addr=https://balancer:443" `)

	pod, err := planHub(convert("1", asStaticPod, extra...), aNode)
	require.NoError(t, err)
	require.Equal(t, hostwork.StaticPod, pod.Launcher)
	require.Contains(t, pod.Files[0].Content, `- --note=50% of "$$(HOME)" \`+"\n")
	require.NotContains(t, pod.Files[0].Content, aNode.server)
}

func TestKubeletSettingsMergeAsTheKubeletMergesThem(t *testing.T) {
	onNode(t, "deb", func(t *testing.T, n *node) {
		n.write("/etc/kubelet.d/10-pods.conf", "staticPodPath: /srv/pods\nhealthzPort: 1")
		n.write("/etc/kubelet.d/notes.txt", "staticPodPath: /ignored")
		running := kubelet{hostmachine.Process{Args: []string{"kubelet", "--config", kubeletFolder + "/config.yaml", "--config-dir=/etc/kubelet.d", "--healthz-port=0"}}}
		settings, err := running.settings(n.machine)
		require.NoError(t, err)
		require.Equal(t, "/srv/pods", settings.StaticPodPath)
		require.Empty(t, settings.healthzURL("127.0.0.1"))
	})
}
