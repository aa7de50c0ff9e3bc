package hostwork

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/internal/fuzztest"
)

func FuzzAReportAlwaysFitsATerminationMessage(f *testing.F) {
	fuzztest.Run(f, []string{"the kubelet said: <é>\n\x1b[0m", "short"}, func(t *testing.T, text string) {
		long := strings.Repeat(text[:min(len(text), 500)], 20)
		encoded := Report{Action: Convert, Reason: HostError, Message: long, Drift: []string{long, text}}.Encode()
		require.LessOrEqual(t, len(encoded), maxReport)
		report, err := ParseReport(string(encoded))
		require.NoError(t, err)
		require.Equal(t, HostError, report.Reason)
		require.NotEmpty(t, report.Drift)
	})
}
