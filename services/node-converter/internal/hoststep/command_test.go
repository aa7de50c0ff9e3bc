package hoststep

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

func execute(args ...string) error {
	command := Command()
	command.SetArgs(args)
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	return command.Execute()
}

func TestRunLeavesItsReportInAFile(t *testing.T) {
	root, reportPath := t.TempDir(), filepath.Join(t.TempDir(), "report")
	t.Setenv(hostwork.OrderVariable, `{"action":"Convert","node":"node-1","revision":"7","hub":{"role":"edge","image":"yurthub","version":"v1.7.0"}}`)
	require.NoError(t, execute("run", "--root", root, "--report", reportPath))
	message, err := os.ReadFile(reportPath)
	require.NoError(t, err)
	report, err := hostwork.ParseReport(string(message))
	require.NoError(t, err)
	require.Equal(t, []any{"7", hostwork.Refused, hostwork.UnsupportedLayout}, []any{report.Revision, report.Outcome, report.Reason})

	t.Setenv(hostwork.OrderVariable, `{"action":"Revert","node":"node-1","revision":"8","dryRun":true}`)
	require.ErrorContains(t, execute("run", "--root", root), `unknown field "dryRun"`)
}

func TestCopyTakesAProgramFromPATH(t *testing.T) {
	image, to := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	t.Setenv("PATH", image)
	require.ErrorContains(t, execute("copy", "--program=yurthub", "--to", to), "the image does not have the program")

	require.NoError(t, os.WriteFile(filepath.Join(image, "yurthub"), []byte("a hub"), 0o700))
	require.NoError(t, execute("copy", "--program=yurthub", "--to", to))
	content, err := os.ReadFile(to)
	require.NoError(t, err)
	require.Equal(t, "a hub", string(content))
}
