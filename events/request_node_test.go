package events

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRequestsForNodes(t *testing.T) {
	inNamespace, withRole := Revert("node-1"), Revert("node-1")
	inNamespace.Namespace, withRole.Data.Role = "demo", EdgeNode
	for want, request := range map[string]Request{
		`"role" is "": use "edge" or "cloud"`:    Convert("node-1", ""),
		"send this to handover.request._.revert": inNamespace,
		`revert takes no "role"`:                 withRole,
		`unknown verb "rollout"`:                 {Namespace: ClusterScope, Verb: VerbRollout, Target: "cluster"},
	} {
		request.ID = "id"
		require.ErrorContains(t, request.Validate(), want)
	}

	sent := Convert("node-1.example.com", CloudNode)
	sent.ID, sent.Source = "id", "test"
	msg, err := sent.Message(t.Context())
	require.NoError(t, err)
	read, err := ReadRequest(msg)
	require.NoError(t, err)
	require.Equal(t, sent, read)
}
