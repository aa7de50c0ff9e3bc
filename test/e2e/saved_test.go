package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/sandbox"
)

// longestName is as long as Kubernetes allows, and has dots.
var longestName = strings.Repeat("eu-west.", 31) + "store"

const savedManifests = `apiVersion: handover.dev/v1alpha1
kind: DataCluster
metadata: {name: store}
spec:
  statefulSet: store
  replicas: 3
  driver: {http: {}}
---
apiVersion: handover.dev/v1alpha1
kind: AvailabilityBudget
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  maxUnavailable: 1
`

func TestManifestsAreAppliedHoweverTheyWereSaved(t *testing.T) {
	long(t)
	t.Parallel()
	s := shared.Get(t)
	namespace, file := s.Namespace(t), filepath.Join(t.TempDir(), "saved.yaml")
	apply := func(text string) (string, error) {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		return s.Run(t.Context(), "kubectl", "-n", namespace, "apply", "--dry-run=server", "-f", file, "-o", "jsonpath={..replicas} {..maxUnavailable}")
	}
	plain, err := apply(savedManifests)
	require.NoError(t, err)
	require.Regexp(t, `^3 .*1$`, plain)

	crlf := strings.ReplaceAll(savedManifests, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, text := range []string{"\ufeff" + crlf, utf16} {
		output, err := apply(text)
		require.NoError(t, err)
		require.Equal(t, plain, output)
	}

	output, err := apply(strings.NewReplacer("replicas: 3", `replicas: "3"`, "maxUnavailable: 1", `maxUnavailable: "1"`).Replace(savedManifests))
	require.Error(t, err)
	require.Contains(t, output, "spec.replicas in body must be of type integer")
	require.Contains(t, output, "spec.maxUnavailable")
}

func TestADataClusterWithTheLongestNameShrinks(t *testing.T) {
	long(t)
	t.Parallel()
	s := shared.Get(t)
	namespace := s.Example(t, "http", sandbox.Set("DataCluster", longestName, "metadata", "name"), sandbox.Set("StatefulSet", int64(3), "spec", "replicas"))

	refused := s.Do(t, events.Replace(namespace, "http-1"), events.Rejected)
	require.Equal(t, "NameTooLong", refused.Blocker.Reason)
	s.MustRun(t, "handover", "-n", namespace, "scale", longestName, "--replicas=2")
	require.EqualValues(t, 2, *s.StatefulSet(t, namespace, "http").Spec.Replicas)
}
