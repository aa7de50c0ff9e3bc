// Package served runs `handover ui` for a test.
package served

import (
	"bufio"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Page is a running `handover ui`.
type Page struct {
	URL string
	// Stop ends the command, which must exit with status 0, and returns its standard error. The end of the test stops it too.
	Stop func() string
}

// Start runs a command that is `handover ui` with any flags, on a free port unless they name one.
func Start(t testing.TB, cmd *exec.Cmd) Page {
	t.Helper()
	if !strings.Contains(strings.Join(cmd.Args, " "), "--listen") {
		cmd.Args = append(cmd.Args, "--listen", "127.0.0.1:0")
	}
	var stderr strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	page := Page{Stop: sync.OnceValue(func() string {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended, which Wait reports.
		if err := cmd.Wait(); err != nil {
			t.Errorf("handover ui: %v\n%s", err, &stderr)
		}
		return stderr.String()
	})}
	t.Cleanup(func() { page.Stop() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, "handover ui printed no address")
	page.URL = strings.TrimSpace(line)
	return page
}
