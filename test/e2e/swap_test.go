package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// These two are quick. test/faults takes swaps and replacements through every driver, and through failures.

func TestAHeldSwapLosesNoWrite(t *testing.T) {
	long(t)
	t.Parallel()
	s := shared.Get(t)
	kv := s.KeyValue(t)
	twin := s.TwinOf(t, kv.Namespace, "kv", "kv-1", "new")

	id := s.Hold(t, kv.Namespace, "kv-1", twin)
	require.NotEmpty(t, kv.Holdings(t, twin))
	require.NotEmpty(t, kv.Holdings(t, "kv-1"))
	kv.Verify(t)

	s.MustRun(t, "handover", "complete", id, "-n", kv.Namespace)
	s.Follow(t, kv.Namespace, id, events.Succeeded, nil)
	require.Empty(t, kv.Holdings(t, "kv-1"))
	kv.Verify(t)
}

func TestAReplacedMemberHasItsDataOnANewClaim(t *testing.T) {
	long(t)
	t.Parallel()
	g := guardedBlobs(t, shared.Get(t))
	verify := g.fill()
	old := g.kubectl("get", "persistentvolumeclaim", "data-http-1", "-o=jsonpath={.spec.volumeName}")

	g.MustRun(t, "handover", "replace", "http-1", "--size", "2Gi", "-n", g.namespace)
	verify()
	require.Equal(t, "2Gi", g.kubectl("get", "persistentvolumeclaim", "data-http-1", "-o=jsonpath={.spec.resources.requests.storage}"))
	require.Empty(t, g.kubectl("get", "statefulsets,pods,persistentvolumeclaims", "-l", v1alpha1.StandInLabel, "-o=name"))
	g.kubectl("wait", "--for=jsonpath={.status.phase}=Released", "persistentvolume/"+old)
}
