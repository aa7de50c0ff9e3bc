package chart

import (
	"bufio"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/test/internal/pki"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/served"
)

func TestWhatTheChartsUsersMayLookAt(t *testing.T) {
	b := startBus(t, "nats: {replicas: 1, userNamespaces: [demo]}")
	b.makeStream(t, "HANDOVER_FACTS", "fact")
	b.makeStream(t, events.ProgressStream, "progress")
	letters := b.makeStream(t, events.DeadStream, "dead")
	paths, err := programs.Handover.Install(t.Context())
	require.NoError(t, err)
	as := func(user string, args ...string) *exec.Cmd {
		cert, key := b.issue(t, user, pki.Identity{User: user})
		cmd := exec.Command(paths["handover"], args...)
		cmd.Env = []string{"HOME=" + b.dir, "NATS_URL=" + b.ClientURL(), "NATS_CA=" + filepath.Join(b.dir, "ca.crt"), "NATS_CERT=" + cert, "NATS_KEY=" + key}
		return cmd
	}

	t.Run("the page", func(t *testing.T) {
		status := settledStatus(t, served.Start(t, as("admin", "ui")))
		require.Regexp(t, `"namespace":"\*","facts":{"state":"live"},"progress":{"state":"live"}`, status)
		status = settledStatus(t, served.Start(t, as("namespace-demo", "ui", "-n", "demo")))
		require.Regexp(t, `"namespace":"demo","facts":{"state":"denied".*"progress":{"state":"live"}`, status)

		output, err := as("namespace-demo", "ui", "--listen", "127.0.0.1:0").CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "choose another namespace with -n")
	})

	t.Run("dead letters", func(t *testing.T) {
		planner := b.as(t, "planner")
		for range 2 {
			_, err := planner.js.Publish(bounded(t), events.DeadSubject("planner"), []byte("anything"))
			require.NoError(t, err)
		}
		output, err := as("namespace-demo", "get", "dead-letters").CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), "denied by NATS")
		for _, command := range []string{"get dead-letters", "discard 1", "discard --all"} {
			output, err := as("admin", strings.Fields(command)...).CombinedOutput()
			require.NoError(t, err, string(output))
		}
		require.Empty(t, stored(t, letters))
	})
}

// settledStatus returns the first update that a page gets in which nothing is on its way.
func settledStatus(t *testing.T, page served.Page) string {
	request, err := http.NewRequestWithContext(bounded(t), http.MethodGet, page.URL+"api/live", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "data:") && !strings.Contains(line, "loading") && !strings.Contains(line, "interrupted") {
			return line
		}
	}
	return ""
}
