package replace

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func replaceAll(class string) events.Request {
	request := events.Replace("demo", "db")
	request.ID, request.Data.All, request.Data.StorageClass = "all", true, class
	return request
}

func TestAllLeavesOutWhatIsEvacuatedOrHasItsClaims(t *testing.T) {
	s := &datacluster.Situation{View: datacluster.View{
		Adopter: "db",
		Cluster: &v1alpha1.DataCluster{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: v1alpha1.DataClusterSpec{StatefulSet: "db"}},
		StatefulSet: &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(4)), Ordinals: &appsv1.StatefulSetOrdinals{Start: 1},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
		}},
	}}
	s.Cluster.Status.Intent.Members = []v1alpha1.MemberIntent{{Name: "db-2", Goal: v1alpha1.GoalEmpty, Evacuation: v1alpha1.EvacuatedByRequest}}
	for member, class := range map[string]string{"db-1": "slow", "db-3": "fast", "db-4": "slow"} {
		s.Claims = append(s.Claims, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "data-" + member}, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class},
		})
	}

	require.Equal(t, []string{"db-4", "db-3", "db-1"}, planAll(s, replaceAll("")).Plan.Leaving)
	plan := planAll(s, replaceAll("fast")).Plan
	require.Equal(t, []string{"db-4", "db-1"}, plan.Leaving)
	require.Equal(t, []string{"db-3 is left out, as it has such claims already", "db-2 is left out, as it is evacuated or swapped out"}, plan.Warnings)
}

// family is a replacement of db-1 and db-0, with its children.
type family struct {
	*record.Record
	children []*record.Record
}

func add(r *record.Record, p events.Progress) {
	if p.Number = len(r.Events) + 1; p.Number == 1 {
		p.Kind, p.Operation = events.Accepted, p.Request.ID
	}
	r.Apply(p)
}

func newFamily() family {
	f := family{&record.Record{}, []*record.Record{{}, {}}}
	add(f.Record, events.Progress{Request: new(replaceAll("fast"))})
	f.after(f.Record, events.Progress{Kind: events.Planned, Plan: &events.Plan{Leaving: []string{"db-1", "db-0"}}})
	return f
}

// after adds an event to one of the records, and decides until the parent ends or waits.
func (f family) after(r *record.Record, p events.Progress) {
	for r != nil {
		if add(r, p); f.Ended() {
			return
		}
		r, p = walk(f.Record, f.children)
	}
}

var (
	succeeded = events.Progress{Kind: events.Succeeded}
	cancel    = record.Step(events.Step{Name: events.StepCancelRequested}, "cancel")
	noRoom    = events.Blocker{Reason: "NoRoom", Message: "no room"}
)

func TestAllReplacesOneAtATime(t *testing.T) {
	f := newFamily()
	first, second := f.children[0], f.children[1]
	require.Equal(t, "db-1", first.Request.Target)
	require.Equal(t, "fast", first.Request.Data.StorageClass)
	require.False(t, first.Request.Data.All)

	f.after(first, record.Blocked(events.Waiting, noRoom))
	require.Equal(t, &noRoom, f.Blocker)
	require.False(t, second.Exists())

	f.after(first, succeeded)
	require.Equal(t, "db-0", second.Request.Target)
	require.False(t, f.Ended())
	f.after(second, succeeded)
	require.Equal(t, events.Succeeded, f.State)
	require.Equal(t, []string{first.ID, second.ID}, f.Children)
}

func TestAllStopsAtTheFirstThatDoesNotSucceed(t *testing.T) {
	for _, end := range []events.Kind{events.Rejected, events.Failed, events.Cancelled} {
		f := newFamily()
		f.after(f.children[0], record.Blocked(end, noRoom))
		require.Equal(t, end, f.State)
		require.False(t, f.children[1].Exists())
	}

	f := newFamily()
	f.after(f.children[0], succeeded)
	f.after(f.children[1], record.Blocked(events.Rejected, noRoom))
	require.Equal(t, events.Failed, f.State, "something was changed, so it is no rejection")
	require.Contains(t, f.Message, "1 of 2 members are replaced")
}

func TestCancellingAllLetsACommittedChildFinish(t *testing.T) {
	f := newFamily()
	f.after(f.Record, cancel)
	require.True(t, f.children[0].CancelRequested())
	require.False(t, f.Ended(), "the child is still undoing")

	f = newFamily()
	f.after(f.children[0], record.Step(events.Step{Name: events.StepPointOfNoReturn}, "committed"))
	f.after(f.Record, cancel)
	require.False(t, f.children[0].CancelRequested())
	f.after(f.children[0], succeeded)
	require.Equal(t, "cancelled; 1 of 2 members are replaced", f.Message)
	require.False(t, f.children[1].Exists())
}
