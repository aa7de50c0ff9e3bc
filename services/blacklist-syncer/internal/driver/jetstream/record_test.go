package jetstream

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/driver"
)

func TestRecordHasAsManySoleCopiesAsFit(t *testing.T) {
	v := &view{}
	for i := range 1000 {
		v.groups = append(v.groups, &group{title: fmt.Sprintf("stream APP/<%d>", i), replicas: 1, named: map[string]bool{"a": true}})
	}
	assignment := v.record("a").String()
	require.InDelta(t, driver.MaxAssignment-20, len(assignment), 20)
	read, ok := readRecord(assignment)
	require.True(t, ok)
	require.Equal(t, "stream APP/<999>", read.SoleCopies[0])

	_, ok = readRecord(`{"format":2}`)
	require.False(t, ok, "a later format must not be read as empty")
}

func TestIdentityOutlastsTwinsAndStandIns(t *testing.T) {
	const standIn = "a-standin-3fa9c1-0"
	identity := func(set string, pods []string, others ...string) string {
		d, v := &jetStream{cluster: driver.Cluster{Namespace: "demo", StatefulSet: set}}, &view{}
		for _, name := range pods {
			d.cluster.Pods = append(d.cluster.Pods, driver.Pod{Name: name})
		}
		for _, name := range append(others, pods...) {
			v.members = append(v.members, &server{name: name})
		}
		return d.identity(v)
	}
	require.Equal(t, "jetstream/demo/a", identity("a", []string{"new-0", standIn, "a-1"}))
	require.Equal(t, "jetstream/a+b", identity("a", []string{standIn, "a-1"}, "b-0"))
	require.Equal(t, "jetstream/a+b", identity("b", []string{"b-0"}, standIn, "a-1"))
	require.Equal(t, identity("a", []string{"new-0", "a-1"}, "b-0"), identity("b", []string{"b-0"}, "new-0", "a-1"))
}
