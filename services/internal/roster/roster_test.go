package roster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

type notes = map[string]string

func TestAMemberIsIdentifiedInEitherVocabulary(t *testing.T) {
	const domain, topology, zoneType = v1alpha1.DomainAnnotation, v1alpha1.TopologyAnnotation, v1alpha1.FaultZoneTypeAnnotation
	helix := notes{topology: "zone/host//logicalId", zoneType: "zone"}
	for name, c := range map[string]struct {
		cluster, annotations, labels notes
		want                         v1alpha1.Identity
		flaw                         string
	}{
		"by default":         {want: v1alpha1.Identity{LogicalID: "db-2", Zone: "a"}},
		"by labels":          {labels: notes{v1alpha1.LogicalIDKey: "s", v1alpha1.ZoneKey: "rack"}, want: v1alpha1.Identity{LogicalID: "s", Zone: "rack"}},
		"annotations win":    {labels: notes{v1alpha1.LogicalIDKey: "s"}, annotations: notes{v1alpha1.LogicalIDKey: "t"}, want: v1alpha1.Identity{LogicalID: "t", Zone: "a"}},
		"capacity is sorted": {annotations: notes{v1alpha1.CapacityAnnotation: "DISK = 010, CPU=8"}, want: v1alpha1.Identity{LogicalID: "db-2", Zone: "a", Capacity: "CPU=8,DISK=10"}},
		"Helix":              {cluster: helix, annotations: notes{domain: "zone=z0, zone=z1, host=db-7, logicalId=slot-3"}, want: v1alpha1.Identity{LogicalID: "slot-3", Zone: "z1"}},
		"Helix with no id":   {cluster: helix, annotations: notes{domain: "zone=z1"}, want: v1alpha1.Identity{LogicalID: "db-2", Zone: "z1"}},
		"no topology":        {annotations: notes{domain: "zone=z1,instance=i"}, want: v1alpha1.Identity{LogicalID: "i", Zone: "z1"}},
		"no zone type":       {annotations: notes{topology: "/rack/id", domain: "rack=r,id=i"}, want: v1alpha1.Identity{LogicalID: "i", Zone: "i"}},
		"half a pair":        {cluster: helix, annotations: notes{domain: "zone=,host=a"}, flaw: domain},
		"empty topology":     {annotations: notes{topology: "//", domain: "a=b"}, flaw: topology},
		"unknown zone type":  {annotations: notes{topology: "/a/b", zoneType: "c", domain: "a=b"}, flaw: zoneType},
		"capacity with unit": {annotations: notes{v1alpha1.CapacityAnnotation: "DISK=1Gi"}, flaw: "whole numbers"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := roster.Identify(&v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Annotations: c.cluster}},
				&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-2", Annotations: c.annotations, Labels: c.labels}},
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: notes{corev1.LabelTopologyZone: "a"}}})
			if c.flaw != "" {
				require.ErrorContains(t, err, c.flaw)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, got)
		})
	}
}

// story is a cluster whose slots are kept as the planner keeps them.
type story struct {
	v1alpha1.DataCluster
	born int64
}

func (s *story) pod(name, logicalID string) *corev1.Pod {
	s.born++
	set := name[:strings.LastIndex(name, "-")]
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: notes{v1alpha1.LogicalIDKey: logicalID}, CreationTimestamp: metav1.NewTime(time.Unix(s.born, 0)),
		OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Name: set, Controller: new(true)}},
	}}
}

// serving records the slots for these pods, and names those that are then not idle.
func (s *story) serving(pods ...*corev1.Pod) (names []string) {
	s.Spec.StatefulSet = "db"
	s.Status.Slots = roster.Slots(&s.DataCluster, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, pods)
	for _, pod := range pods {
		if !roster.IsIdle(&s.DataCluster, pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func TestOnlyACommitGivesASlotToATwin(t *testing.T) {
	s := &story{}
	twin, own := s.pod("new-0", "db-0"), s.pod("db-0", "")
	require.Empty(t, s.serving(twin), "the member is only restarting")
	require.Equal(t, []string{"db-0"}, s.serving(own, twin))

	s.Status.Operation = &v1alpha1.OperationStatus{Swap: &v1alpha1.SwapStatus{Source: "db-0", Twin: "new-0", Identity: v1alpha1.Identity{LogicalID: "db-0"}}}
	s.Status.Intent.Members = []v1alpha1.MemberIntent{{Name: "new-0", Goal: v1alpha1.GoalFilled, Partner: &v1alpha1.Partner{Name: "db-0"}}}
	require.Empty(t, s.serving(twin))
	s.Status.Intent.Members = []v1alpha1.MemberIntent{{Name: "db-0", Goal: v1alpha1.GoalHandedOver, Partner: &v1alpha1.Partner{Name: "new-0"}}}
	require.Equal(t, []string{"new-0"}, s.serving(own, twin))

	s.Status.Operation = nil
	s.Status.Intent.Members = []v1alpha1.MemberIntent{{Name: "db-0", Goal: v1alpha1.GoalForgotten, Evacuation: v1alpha1.EvacuatedBySwap}}
	require.Empty(t, s.serving())
	require.Empty(t, s.serving(own))
	require.Equal(t, []string{"new-0"}, s.serving(own, twin))

	s.Status.Intent.Members = nil // As after a swap back that was cancelled.
	require.Empty(t, s.serving())
	require.Empty(t, s.serving(own), "it is still empty")
	require.Equal(t, []string{"new-0"}, s.serving(own, twin))
}

func TestADataClusterThatIsMadeAgainLeavesTheSlotWithThePodThatServes(t *testing.T) {
	s := &story{}
	own, twin := s.pod("db-0", ""), s.pod("new-0", "db-0")
	twin.Labels[v1alpha1.ServingLabel] = "true"
	require.Equal(t, []string{"new-0"}, s.serving(own, twin))

	s = &story{}
	s.Status.Selector = "app=db"
	require.Equal(t, []string{"db-0"}, s.serving(own, twin), "once it has adopted its members, a label from a twin's template takes no slot")
}

func TestALabelledMemberKeepsItsSlotThroughARestart(t *testing.T) {
	s := &story{}
	first, twin := s.pod("a-0", "slot"), s.pod("b-0", "slot")
	require.True(t, roster.IsIdle(&s.DataCluster, first), "nothing has recorded it yet")
	require.Equal(t, []string{"a-0"}, s.serving(twin, first))
	require.Empty(t, s.serving(twin))
	require.Equal(t, []string{"a-0"}, s.serving(twin, s.pod("a-0", "slot")))
	require.Equal(t, []string{"b-0", "a-0"}, s.serving(twin, s.pod("a-0", "another")))
}

func TestAStandInsNameFitsAndIsRecognised(t *testing.T) {
	name := roster.StandInName(strings.Repeat("a-", 60), "op")
	require.LessOrEqual(t, len(name), 52)
	require.NotEqual(t, name, roster.StandInName(strings.Repeat("a-", 60), "other"))
	require.True(t, roster.IsStandIn(name+"-12"))
	require.False(t, roster.IsStandIn("db-standin-0"))
}
