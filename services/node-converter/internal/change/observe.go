package change

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/certificates"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
	"github.com/handover-dev/handover/services/node-converter/internal/spec"
)

// observe reads everything again, and keeps only what this pass has been refused.
func (sh *Shell) observe(ctx context.Context, key bus.Key, v *view) (err error) {
	*v = view{command: sh.commands.Get(key), crowded: len(sh.jobPods.In(namespace)) >= maxChecks, refusal: v.refusal, evicted: v.evicted}
	if v.job, err = kube.Find[batchv1.Job](ctx, sh.env.Kube, jobKey(key.Name)); err != nil {
		return err
	}
	if v.node, err = kube.Find[corev1.Node](ctx, sh.env.Kube, key); v.node == nil {
		return err
	}
	v.record = yurt.RecordOf(v.node)

	cluster, err := yurt.Find(ctx, sh.env.Kube)
	if err != nil {
		return err
	}
	if cluster != nil && sh.image.Name != "" {
		if v.config, _ = spec.Resolve(cluster); v.config != nil && yurt.Unprepared(cluster) == nil {
			v.edition = yurt.Edition(cluster)
		}
	}
	if v.job != nil {
		if v.jobPods, err = sh.podsOf(ctx, v.job); err != nil {
			return err
		}
	}
	if v.config != nil && v.stalled() {
		v.overdue = sh.stalls.Wait(key, sh.env.Clock.Now(), max(v.config.Rollout.Timeout, minPatience)) == 0
	} else {
		sh.stalls.Reset(key)
	}
	return sh.observeSurroundings(ctx, v)
}

// stalled reports whether the node is in a wait that no Job's deadline would end in good time.
func (v *view) stalled() bool {
	if !kube.IsNodeReady(v.node) {
		return v.record != nil && v.record.Change != nil && v.record.Change.Stage == yurt.RestartingPods
	}
	return v.job != nil && !slices.ContainsFunc(v.jobPods, hasStarted)
}

func (sh *Shell) observeSurroundings(ctx context.Context, v *view) (err error) {
	if v.record == nil || v.record.Change == nil {
		return nil
	}
	var report *hostwork.Report
	if v.job != nil {
		report = outcomeOf(v).report
	}
	if report != nil && report.Outcome != hostwork.Done && v.record.Change.Hub {
		if v.unapproved, err = certificates.Unapproved(ctx, sh.env.Kube, v.node.Name); err != nil {
			return err
		}
	}
	if report != nil || v.record.Change.Stage == yurt.RestartingPods {
		v.pods, err = sh.listPods(ctx, client.MatchingFields{"spec.nodeName": v.node.Name})
	}
	return err
}

func (sh *Shell) podsOf(ctx context.Context, job *batchv1.Job) ([]*corev1.Pod, error) {
	return sh.listPods(ctx, client.InNamespace(namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)},
		client.MatchingFields{"spec.nodeName": job.Spec.Template.Spec.NodeName})
}

func (sh *Shell) listPods(ctx context.Context, options ...client.ListOption) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := sh.env.Kube.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return kube.Pointers(list.Items), nil
}
