package wire

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestACommandsTraceEndsWhenItIsCarriedOut(t *testing.T) {
	command := &Command{Intent: v1alpha1.Intent{Revision: 2}, TraceParent: "trace"}
	require.Equal(t, "trace", command.TraceUntil(nil))
	require.Equal(t, "trace", command.TraceUntil(&Result{Revision: 1, Goals: []Goal{{Reached: true}}}))
	require.Equal(t, "trace", command.TraceUntil(&Result{Revision: 2, Goals: []Goal{{Reached: true}, {}}}))
	require.Empty(t, command.TraceUntil(&Result{Revision: 2, Goals: []Goal{{Reached: true}}}))
	require.Empty(t, (*Command)(nil).TraceUntil(nil))
}
