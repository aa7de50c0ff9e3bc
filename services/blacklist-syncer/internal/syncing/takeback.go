package syncing

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const takeBackTimeout = 5 * time.Second

// takeBack undoes the exclusions and marks of a pass that was overtaken. A data system checks no
// revision, so a slow pass can exclude a member after another has readmitted it, and when no
// intent is left to say that the entry is ours. Only this pass still knows.
func (s *Syncer) takeBack(ctx context.Context, acted *v1alpha1.DataCluster) error {
	overtaken := slices.DeleteFunc(slices.Clone(acted.Status.Intent.Members), func(m v1alpha1.MemberIntent) bool {
		return !m.Goal.Excludes() && m.Goal != v1alpha1.GoalHandedOver
	})
	if len(overtaken) == 0 {
		return nil
	}
	// It matters most when the pass has run out of time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), takeBackTimeout)
	defer cancel()

	cluster, err := kube.Find[v1alpha1.DataCluster](ctx, s.env.Kube, wire.Ref(acted).Key())
	if err != nil {
		return err
	}
	// A member that was swapped out loses its intent when a swap brings it back, and also when the DataCluster goes.
	disowned := cluster == nil || cluster.UID != acted.UID || cluster.DeletionTimestamp != nil
	if cluster == nil || cluster.Spec.StatefulSet != acted.Spec.StatefulSet {
		cluster = acted.DeepCopy()
		cluster.Status.Intent = v1alpha1.Intent{}
	}
	overtaken = slices.DeleteFunc(overtaken, func(m v1alpha1.MemberIntent) bool {
		now := cluster.Status.Intent.Member(m.Name)
		return m.Idle() && (disowned || now != nil) || now != nil && (now.Goal.Excludes() || now.Goal == v1alpha1.GoalStopped)
	})
	if len(overtaken) == 0 {
		return nil
	}

	set, err := kube.Find[appsv1.StatefulSet](ctx, s.env.Kube, bus.Key{Namespace: cluster.Namespace, Name: cluster.Spec.StatefulSet})
	if err != nil {
		return err
	}
	pods, err := kube.ListMembers(ctx, s.env.Kube, cluster, set)
	if err != nil {
		return err
	}
	// A swap back that was undone leaves no intent either, and its twin must stay out.
	overtaken = slices.DeleteFunc(overtaken, func(m v1alpha1.MemberIntent) bool {
		return m.Idle() && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == m.Name && roster.IsIdle(cluster, pod) })
	})
	stays := func(member string) bool {
		return set != nil && kube.Keeps(set, member) || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == member })
	}
	err = s.sessions.use(ctx, cluster, pods, func(ctx context.Context, d driver.Driver) error {
		return readmit(ctx, d, overtaken, cluster.Status.Intent, stays)
	})
	return errors.Join(err, s.mark(ctx, cluster, pods, nil))
}

func readmit(ctx context.Context, d driver.Driver, members []v1alpha1.MemberIntent, intent v1alpha1.Intent, stays func(string) bool) error {
	var joining, excluded []driver.Member
	for _, m := range intent.Members {
		if m.Goal.Excludes() {
			excluded = append(excluded, driverMember(m))
		}
	}
	for _, m := range members {
		if m.Returns = false; stays(m.Name) {
			joining = append(joining, driverMember(m))
		} else if _, err := d.Clear(ctx, driverMember(m)); err != nil {
			return err
		}
	}
	if len(joining) == 0 {
		return nil
	}
	_, err := d.Admit(ctx, joining, excluded)
	return err
}
