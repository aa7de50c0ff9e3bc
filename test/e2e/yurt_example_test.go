package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	yurt "github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
	"github.com/handover-dev/handover/test/internal/hostfolder"
	"github.com/handover-dev/handover/test/internal/yurttest"
)

// TestYurtExample runs the real host step against the nodes' host folders, with the stand-in hub.
func TestYurtExample(t *testing.T) {
	t.Parallel()
	s := yurttest.New(t)
	before := map[string]map[string]string{}
	for _, node := range []string{"node-1", "node-2", "node-3"} {
		before[node] = s.Files(t, node)
	}
	// A conversion that turns off the node controller can break the controller manager: openyurt#391.
	controllerRights := func() string {
		return s.MustRun(t, "kubectl", "get", "clusterroles,clusterrolebindings", "-o=yaml", "system:kube-controller-manager", "system:controller:node-controller")
	}
	rights := controllerRights()
	require.Contains(t, rights, "nodes/status")

	s.Example(t, "yurt")
	require.Equal(t, yurt.PhaseSucceed, s.Await(t, "Converted", yurttest.Converted(2)).Phase)
	require.Equal(t, "true", s.Node(t, "node-2").Labels[yurt.EdgeWorkerLabel])
	require.Equal(t, 2, s.KubeletStarts(t, "node-2"))
	require.Equal(t, before["node-1"], s.Files(t, "node-1"))

	t.Log("the redirect is removed by hand, which a request finds and repairs")
	dropIn := filepath.Join(hostfolder.Root(s.Dir, "node-3"), "etc/systemd/system/kubelet.service.d/zz-handover.conf")
	require.NoError(t, os.Remove(dropIn))
	require.True(t, s.Do(t, events.Convert("node-3", events.EdgeNode), events.Succeeded).Did(events.StepRepairing, "node-3"))
	require.FileExists(t, dropIn)
	require.Contains(t, s.AwaitEvent(t, "node-3", "Drifted"), "zz-handover.conf is missing")

	s.Remove(t)
	require.Equal(t, rights, controllerRights())
	for node, files := range before {
		require.Equal(t, files, s.Files(t, node), node)
		require.Empty(t, s.Marks(t, node))
	}
}
