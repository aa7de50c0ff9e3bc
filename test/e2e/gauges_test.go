package e2e

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/test/sandbox"
)

// replicasOf returns the processes of a service.
func replicasOf(s *sandbox.Sandbox, service string) []sandbox.Component {
	return slices.DeleteFunc(slices.Clone(s.Components), func(c sandbox.Component) bool { return c.Service != service })
}

func scrape(b *testing.B, c sandbox.Component) []byte {
	response, err := http.Get(c.URL + "/metrics")
	require.NoError(b, err)
	metrics, err := io.ReadAll(response.Body)
	require.NoError(b, errors.Join(err, response.Body.Close()))
	return metrics
}

func scrapeAPIServer(b *testing.B, s *sandbox.Sandbox) []byte {
	metrics, err := s.Clientset.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	require.NoError(b, err)
	return metrics
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMiB is the most that a process has had resident, by the kernel's count. Sampling would miss the peaks.
func peakMiB(b *testing.B, c sandbox.Component) float64 {
	processes, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(b, err)
	listens := []byte("--listen\x00" + strings.TrimPrefix(c.URL, "http://") + "\x00")
	i := slices.IndexFunc(processes, func(process string) bool {
		arguments, _ := os.ReadFile(process + "/cmdline") // Others come and go.
		return bytes.Contains(arguments, listens)
	})
	require.GreaterOrEqual(b, i, 0, "%s does not run", c.Name)
	status, err := os.ReadFile(processes[i] + "/status")
	require.NoError(b, err)
	kiB, err := strconv.ParseFloat(string(highWaterMark.FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return kiB / 1024
}
