package syncing

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// mayLeave answers the eviction webhook, which cannot wait for a data system's client to give up.
func (s *Syncer) mayLeave(ctx context.Context, ref wire.PodRef) (wire.Consent, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.SpareTimeout)
	defer cancel()
	found := make(chan *events.Blocker, 1)
	go func() {
		objection, err := s.objection(ctx, ref)
		if err != nil {
			objection = cmp.Or(kube.Refusal(err), unreadable(err))
		}
		found <- objection
	}()
	select {
	case objection := <-found:
		return wire.Consent{Granted: objection == nil, Wait: objection}, nil
	case <-ctx.Done():
		return wire.Consent{Wait: tooSlow(ref.Name)}, nil
	}
}

// objection says why the pod must stay for now, if it must. An error is the API server's.
func (s *Syncer) objection(ctx context.Context, ref wire.PodRef) (*events.Blocker, error) {
	pod, err := kube.Find[corev1.Pod](ctx, s.env.Kube, ref.Key())
	switch {
	case err != nil:
		return nil, err
	case pod == nil || pod.UID != ref.UID:
		return podChanged(ref.Name), nil
	case pod.DeletionTimestamp != nil || pod.Spec.NodeName == "":
		return nil, nil // It is leaving anyway, or has never run.
	}
	cluster, err := s.clusterOf(ctx, pod)
	if err != nil || cluster == nil {
		return nil, err
	}

	// Kubernetes is read before the data system, so that a member which left a
	// moment ago is either seen going here, or seen catching up by the driver.
	surveyed := s.surveyed(cluster)
	parts, err := s.readParts(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if unrest := unrest(pod, parts); unrest != nil {
		return unrest, nil
	}

	var absence driver.Absence
	err = s.sessions.useAside(ctx, cluster, parts[0].pods, func(ctx context.Context, d driver.Driver) (err error) {
		absence, err = d.Spare(ctx, pod.Name)
		return err
	})
	switch {
	case err != nil:
		failure, _ := explain(err)
		return othersInDoubt(pod.Name, *failure), nil
	case absence.Doubt != nil:
		return othersInDoubt(pod.Name, *absence.Doubt), nil
	case !surveyed:
		return notSurveyed(cluster), nil
	case absence.SoleCopy == "" && absence.Unknown == "":
		return nil, nil
	}
	tie, err := tieToNode(ctx, s.env.Kube, pod)
	return stranded(pod.Name, absence, tie), err
}

// clusterOf reads the DataCluster that a pod is a member of, and returns nil if there is none.
func (s *Syncer) clusterOf(ctx context.Context, pod *corev1.Pod) (*v1alpha1.DataCluster, error) {
	var list v1alpha1.DataClusterList
	if err := s.env.Kube.List(ctx, &list, client.InNamespace(pod.Namespace)); err != nil {
		return nil, fmt.Errorf("listing the DataClusters of %s: %w", pod.Namespace, err)
	}
	return kube.ClusterOf(kube.Pointers(list.Items), pod), nil
}

// surveyed reports whether the last survey has told which data system the cluster is a part of.
func (s *Syncer) surveyed(cluster *v1alpha1.DataCluster) bool {
	ref := wire.Ref(cluster)
	last := s.results.Get(ref.Key())
	return last != nil && last.Cluster == ref && (last.Survey.Identity != "" || last.Survey.Fault == nil && last.Survey.Unreachable == nil)
}

// readParts reads a data system's parts live. The first is the cluster's.
func (s *Syncer) readParts(ctx context.Context, cluster *v1alpha1.DataCluster) ([]part, error) {
	parts := []part{{cluster: cluster}}
	for _, key := range wire.Sharers(s.results, wire.Ref(cluster).Key()) {
		sharer, err := kube.Find[v1alpha1.DataCluster](ctx, s.env.Kube, key)
		if err != nil {
			return nil, err
		}
		if sharer != nil {
			parts = append(parts, part{cluster: sharer})
		}
	}
	for i, p := range parts {
		set, err := kube.Find[appsv1.StatefulSet](ctx, s.env.Kube, bus.Key{Namespace: p.cluster.Namespace, Name: p.cluster.Spec.StatefulSet})
		if err != nil {
			return nil, err
		}
		pods, err := kube.ListMembers(ctx, s.env.Kube, p.cluster, set)
		if err != nil {
			return nil, err
		}
		parts[i].set, parts[i].pods = set, pods
	}
	return parts, nil
}
