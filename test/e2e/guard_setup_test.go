package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/handover-dev/handover/deploy/examples"
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/sandbox"
)

// guarded is an example in a namespace of its own, whose StatefulSet and DataCluster have one name.
type guarded struct {
	*sandbox.Sandbox
	t               *testing.T
	namespace, name string
	chart           string
}

// guardedBlobs applies the http example, with three members.
func guardedBlobs(t *testing.T, s *sandbox.Sandbox, edits ...sandbox.Edit) guarded {
	t.Helper()
	edits = append([]sandbox.Edit{sandbox.Set("StatefulSet", int64(3), "spec", "replicas")}, edits...)
	return guarded{Sandbox: s, t: t, name: "http", namespace: s.Example(t, "http", edits...)}
}

// guardedRelease installs an example's servers with Helm, from a chart whose one value is "replicas", and then its DataCluster.
func guardedRelease(t *testing.T, s *sandbox.Sandbox, example, name string, replicas int, edits ...sandbox.Edit) guarded {
	t.Helper()
	if err := s.Install(t.Context(), programs.Helm); errors.Is(err, programs.ErrNotAvailable) {
		t.Skip(err)
	} else {
		require.NoError(t, err)
	}
	// Applying none of it still brings its programs and images.
	g := guarded{Sandbox: s, t: t, name: name, chart: t.TempDir()}
	g.namespace = s.Example(t, example, func(*unstructured.Unstructured) bool { return false })

	servers := exampleServers(t, example, "{{ .Values.replicas }}")
	require.NoError(t, os.Mkdir(filepath.Join(g.chart, "templates"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(g.chart, "templates", "servers.yaml"), []byte(servers), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(g.chart, "Chart.yaml"), []byte("apiVersion: v2\nname: servers\nversion: 1.0.0\n"), 0o644))
	g.helmUpgrade(replicas)

	onlyDataCluster := func(object *unstructured.Unstructured) bool { return !sandbox.Unmanaged(object) }
	require.NoError(t, s.ApplyExample(t.Context(), g.namespace, example, append(edits, onlyDataCluster)...))
	return g
}

func exampleServers(t *testing.T, example, replicas string) string {
	t.Helper()
	manifest, err := examples.Manifests.ReadFile(example + "/cluster.yaml")
	require.NoError(t, err)
	require.Contains(t, string(manifest), "\n  replicas: 5\n")
	return strings.Replace(string(manifest), "\n  replicas: 5\n", "\n  replicas: "+replicas+"\n", 1)
}

// manifest writes the http example's servers to a file, and returns its path.
func (g guarded) manifest(replicas string) string {
	path := filepath.Join(g.t.TempDir(), "servers.yaml")
	require.NoError(g.t, os.WriteFile(path, []byte(exampleServers(g.t, "http", replicas)), 0o644))
	return path
}

func (g guarded) kubectl(args ...string) string {
	g.t.Helper()
	return g.MustRun(g.t, "kubectl", append(args, "-n", g.namespace)...)
}

// refused runs kubectl, which must fail.
func (g guarded) refused(args ...string) string {
	g.t.Helper()
	output, err := g.Run(g.t.Context(), "kubectl", append(args, "-n", g.namespace)...)
	require.Error(g.t, err, output)
	return output
}

func (g guarded) helmUpgrade(replicas int) string {
	g.t.Helper()
	return g.MustRun(g.t, "helm", "upgrade", "--install", "servers", g.chart, "--set", fmt.Sprint("replicas=", replicas), "-n", g.namespace)
}

func (g guarded) size() int {
	g.t.Helper()
	return int(*g.StatefulSet(g.t, g.namespace, g.name).Spec.Replicas)
}

func (g guarded) operations() []*events.Operation {
	g.t.Helper()
	all, err := g.Operations(g.t).List(g.t.Context(), g.namespace)
	require.NoError(g.t, err)
	return all
}

// named returns the operation that a client's output names.
func (g guarded) named(output string) string {
	g.t.Helper()
	match := regexp.MustCompile(`Handover: .* operation (scale-\w+)`).FindStringSubmatch(output)
	require.NotNil(g.t, match, "no warning names an operation:\n%s", output)
	return match[1]
}

// awaitResize follows an operation, which must reach the size and prove every member empty that it removes.
func (g guarded) awaitResize(id string, size int) {
	g.t.Helper()
	op := g.Follow(g.t, g.namespace, id, events.Succeeded, nil)
	require.NotNil(g.t, op.Plan, "the size was reached without the operation")
	require.Len(g.t, op.Plan.Leaving, max(0, int(op.Plan.Resize.From)-size))
	for _, member := range op.Plan.Leaving {
		require.True(g.t, op.Did(events.StepProven, member), member)
	}
	require.Equal(g.t, size, g.size())
}

// awaitDispute waits until the DataCluster reports writers that disagree, in its status and as an Event.
func (g guarded) awaitDispute() {
	g.t.Helper()
	sandbox.Eventually(g.t, "a report of the dispute", func(context.Context) error {
		if warnings := g.DataCluster(g.t, g.namespace, g.name).Status.Warnings; !strings.Contains(fmt.Sprint(warnings), "writers disagree") {
			return fmt.Errorf("the warnings are %q", warnings)
		}
		if g.kubectl("get", "events", "--field-selector=reason=WritersDisagree", "-o=name") == "" {
			return errors.New("there is no Event")
		}
		return nil
	})
}

// autoscale points an HPA at the resource. With both limits equal it needs no metrics.
func (g guarded) autoscale(apiVersion, kind string, replicas int) {
	g.t.Helper()
	require.NoError(g.t, g.Apply(g.t.Context(), g.namespace, fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec: {minReplicas: %[2]d, maxReplicas: %[2]d, scaleTargetRef: {apiVersion: %[3]s, kind: %[4]s, name: %[1]s}}
`, g.name, replicas, apiVersion, kind)))
}

func (g guarded) fill() (verify func()) { return g.FillBlobs(g.t, g.namespace) }
