package retire

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// observe reads all that bears on an operation, live (rule LookBeforeDestroying).
func (sh *Shell) observe(ctx context.Context, op *record.Record, selector labels.Selector) (*situation, error) {
	s := &situation{op: op, started: sh.env.Clock.Now(), running: map[string]bool{}, tried: map[bus.Key]*events.Blocker{}, staying: map[string][]*corev1.Node{}}
	if err := sh.readNodes(ctx, s, selector); err != nil || len(s.nodes) > events.MaxRetiredNodes {
		return s, err
	}
	if !s.begun() {
		if err := sh.readElsewhere(ctx, s); err != nil {
			return nil, err
		}
	}
	for _, n := range s.nodes {
		if err := sh.readPods(ctx, s, n); err != nil {
			return nil, err
		}
	}
	// After the pods, so that a member which is missing there is seen to be on its way here.
	if err := sh.readClusters(ctx, s); err != nil {
		return nil, err
	}
	s.judge()
	err := sh.readRecords(ctx, s)
	s.observed = sh.env.Clock.Now()
	return s, err
}

func (sh *Shell) readNodes(ctx context.Context, s *situation, selector labels.Selector) error {
	names := s.op.Request.Nodes()
	if s.op.Plan != nil {
		names = slices.DeleteFunc(slices.Clone(s.op.Plan.Nodes), func(name string) bool { return s.op.Did(events.StepRetired, name) })
	} else if len(names) == 0 {
		matching, err := sh.listNodes(ctx, client.MatchingLabelsSelector{Selector: selector})
		if err != nil {
			return err
		}
		for _, n := range matching {
			s.nodes = append(s.nodes, &node{Node: n})
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		found, err := kube.Find[corev1.Node](ctx, sh.env.Kube, bus.Key{Name: name})
		switch {
		case err != nil:
			return err
		case found == nil:
			s.missing = append(s.missing, name)
		default:
			s.nodes = append(s.nodes, &node{Node: found})
		}
	}
	slices.SortFunc(s.nodes, func(a, b *node) int { return cmp.Or(cmp.Compare(a.zone(), b.zone()), cmp.Compare(a.Name, b.Name)) })
	return nil
}

func (sh *Shell) listNodes(ctx context.Context, options ...client.ListOption) ([]*corev1.Node, error) {
	var list corev1.NodeList
	if err := sh.env.Kube.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return kube.Pointers(list.Items), nil
}

func (sh *Shell) readElsewhere(ctx context.Context, s *situation) error {
	all, err := sh.listNodes(ctx)
	for _, other := range all {
		if s.stays(other) {
			s.elsewhere = append(s.elsewhere, other.Labels[corev1.LabelTopologyZone])
		}
	}
	return err
}

func (sh *Shell) readClusters(ctx context.Context, s *situation) error {
	var list v1alpha1.DataClusterList
	if err := sh.env.Kube.List(ctx, &list); err != nil {
		return fmt.Errorf("listing DataClusters: %w", err)
	}
	s.clusters = kube.Pointers(list.Items)
	return nil
}

// series is lists of one kind. Only the first waits for etcd, which can take 100 ms, and the others are no older than that.
type series struct{ version string }

func (first *series) list(ctx context.Context, c client.Reader, into client.ObjectList, only client.ListOption) error {
	options := &client.ListOptions{}
	if only.ApplyToList(options); first.version != "" {
		options.Raw = &metav1.ListOptions{ResourceVersion: first.version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	}
	err := c.List(ctx, into, options)
	first.version = cmp.Or(first.version, into.GetResourceVersion())
	return err
}

func (sh *Shell) readPods(ctx context.Context, s *situation, n *node) error {
	var list corev1.PodList
	if err := s.podLists.list(ctx, sh.env.Kube, &list, client.MatchingFields{"spec.nodeName": n.Name}); err != nil {
		return fmt.Errorf("listing the pods of %s: %w", n.Name, err)
	}
	for _, found := range kube.Pointers(list.Items) {
		p := &pod{Pod: found}
		for _, claim := range claimsOf(found) {
			volume, err := sh.volumeOf(ctx, bus.Key{Namespace: p.Namespace, Name: claim})
			if err != nil {
				return err
			}
			if volume == nil {
				continue
			}
			tied, err := sh.goesWithNodes(ctx, s, volume)
			if err != nil {
				return err
			}
			if p.volumes = append(p.volumes, volume); tied {
				p.pinned = claim
			}
		}
		n.pods = append(n.pods, p)
	}
	return nil
}

// readRecords reads those of the children, and of the operations that have marked the nodes.
func (sh *Shell) readRecords(ctx context.Context, s *situation) error {
	load := func(namespace, id, node string) error {
		op, err := sh.records.Load(ctx, bus.Key{Namespace: namespace, Name: id})
		if err == nil && op.Exists() {
			s.adopt(op, node)
		}
		return err
	}
	for _, p := range s.op.Events {
		if step := p.Step; step != nil && step.Name == events.StepChildStarted {
			if err := load(step.Namespace, step.Child, step.Node); err != nil {
				return err
			}
		}
	}
	// A crash or a cancellation can come between a child's start and its step.
	for _, p := range s.with(events.FateReplace) {
		_, last, err := sh.nextAttempt(ctx, p.Namespace, wishFor(wire.RefPod(p.Pod)))
		if err != nil {
			return err
		}
		if last.Unfinished() && last.Parent == s.op.ID {
			s.adopt(last, p.Spec.NodeName)
		}
	}
	for _, n := range s.nodes {
		// A replacement that someone else has started is waited for like our own.
		for _, cluster := range s.clusters {
			if replacedFrom(cluster) == n.Name {
				if err := load(cluster.Namespace, cluster.Status.Operation.ID, n.Name); err != nil {
					return err
				}
			}
		}
		if id := markedBy(n.Node); events.CheckID(id) == nil && id != s.op.ID {
			other, err := sh.records.Load(ctx, bus.Key{Namespace: events.ClusterScope, Name: id})
			if err != nil {
				return err
			}
			s.running[id] = !other.Ended() // One with no record is about to be resumed.
		}
	}
	return nil
}
