// Package chart tests what real Helm renders from deploy/chart, with no cluster. test/cluster installs it.
package chart

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/handover-dev/handover/test/internal/manifests"
	"github.com/handover-dev/handover/test/internal/programs"
)

var services = []string{"watcher", "planner", "blacklist-syncer", "availability-tracker", "allocator", "swap-coordinator"}

// template runs `helm template` with the values, given as YAML.
func template(t *testing.T, values string) (string, error) {
	t.Helper()
	helm, err := programs.Helm.Path(t.Context(), "helm")
	if errors.Is(err, programs.ErrNotAvailable) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)

	// Helm gets a copy, because `go test` forgets a cached result only for files that the test itself reads.
	chart := t.TempDir()
	require.NoError(t, os.CopyFS(chart, os.DirFS("../../deploy/chart")))
	cmd := exec.CommandContext(t.Context(), helm, "template", "handover", chart, "--namespace=ops", "--values=-")
	cmd.Stdin = strings.NewReader(values)
	output, err := cmd.Output()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		err = errors.New(string(exit.Stderr))
	}
	return string(output), err
}

// release is what the chart renders.
type release []*unstructured.Unstructured

func render(t *testing.T, values string) release {
	t.Helper()
	output, err := template(t, values)
	require.NoError(t, err)
	objects, err := manifests.Parse([]byte(output))
	require.NoError(t, err)
	return objects
}

// names returns "namespace/name" for each object of a kind.
func (r release) names(kind string) (names []string) {
	for _, object := range r {
		if object.GetKind() == kind {
			names = append(names, object.GetNamespace()+"/"+object.GetName())
		}
	}
	return names
}

// find fails on a field that the type does not have.
func find[T any](t *testing.T, r release, kind, name string) (found T) {
	t.Helper()
	for _, object := range r {
		if object.GetKind() == kind && object.GetName() == name {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &found, true))
			return found
		}
	}
	require.Failf(t, "not rendered", "there is no %s %s", kind, name)
	return found
}
