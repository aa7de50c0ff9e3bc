package hostwork

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHubValidate(t *testing.T) {
	for _, c := range []struct {
		version   string
		extraArgs map[string]string
		says      string
	}{
		{"v0.6.1", nil, ""},
		{"v1.2.2", map[string]string{"bootstrap-file": "/etc/kubernetes/hub.conf"}, "needs a bootstrap token"},
		{"v1.3.4", nil, "needs a bootstrap token"},
		{"v1.3.4", map[string]string{"--bootstrap-file": "/etc/kubernetes/hub.conf"}, ""},
		{"v1.7.0", map[string]string{"--join-token": "secret"}, "would put a token"},
		{"v1.7.0", map[string]string{"v": "2\nExecStartPre=x"}, "control character"},
		{"v1.7.0", map[string]string{"v 2": ""}, "not the name of a flag"},
	} {
		err := Hub{Role: Edge, Image: "yurthub", Version: c.version, ExtraArgs: c.extraArgs}.Validate()
		if c.says == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.says)
			require.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestLongReportStillFitsATerminationMessage(t *testing.T) {
	long := Report{Outcome: RolledBack, Message: strings.Repeat("é<", 5000), Drift: slices.Repeat([]string{strings.Repeat("x", 5000)}, 3)}
	require.LessOrEqual(t, len(long.Encode()), 4096)
	report, err := ParseReport(string(long.Encode()))
	require.NoError(t, err)
	require.Equal(t, RolledBack, report.Outcome)
	require.NotEmpty(t, report.Message)
}

func TestPodRunsTheHubsImageWithNoAccessToTheNode(t *testing.T) {
	pod := Pod(Order{Action: Convert, Node: "node-1", Hub: Hub{Image: "yurthub"}}, "handover", "")
	require.False(t, *pod.AutomountServiceAccountToken)
	hub := pod.InitContainers[1]
	require.Equal(t, "yurthub", hub.Image)
	require.Nil(t, hub.SecurityContext.Privileged)
	require.Len(t, hub.VolumeMounts, 1)
	require.Equal(t, stage, hub.VolumeMounts[0].MountPath)
}
