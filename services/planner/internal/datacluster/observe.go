package datacluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Records are always read after the DataCluster. A status write then
// succeeds only if the object is as it was when the records were true.

// viewFor reads the cluster that an operation is about.
func (sh *Shell) viewFor(ctx context.Context, p Procedure, op *record.Record) (View, error) {
	return sh.live(ctx, op.Namespace, func(clusters []*v1alpha1.DataCluster) *v1alpha1.DataCluster {
		clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *v1alpha1.DataCluster) bool { return !p.Concerns(op.Target, c) })
		for _, c := range clusters {
			if mark := c.Status.Operation; mark != nil && mark.ID == op.ID {
				return c
			}
		}
		if len(clusters) == 0 {
			return nil
		}
		return kube.Adopter(clusters, clusters[0].Spec.StatefulSet)
	})
}

func (sh *Shell) observeOperation(ctx context.Context, p Procedure, op *record.Record) (*Situation, error) {
	view, err := sh.viewFor(ctx, p, op)
	if err != nil {
		return nil, err
	}
	s := &Situation{View: view}
	if s.Op, err = sh.records.Load(ctx, op.Key()); err != nil || !s.Op.Unfinished() {
		return s, err
	}
	if op.Plan == nil && s.Op.Plan != nil {
		// Another planner has begun it meanwhile, and a view from before its mark would pass for a lost status.
		return sh.observeOperation(ctx, p, s.Op)
	}
	if err := sh.readRecords(ctx, s); err != nil {
		return nil, err
	}
	if s.Committed() && s.Cluster != nil {
		err = sh.readClaims(ctx, s)
	}
	return s, err
}

// Look reads a cluster and the claims of its namespace, for a plan that only starts others.
func (sh *Shell) Look(ctx context.Context, key bus.Key) (*Situation, error) {
	s, err := sh.observeCluster(ctx, key)
	if err != nil || s.Cluster == nil {
		return s, err
	}
	return s, sh.readClaims(ctx, s)
}

func (sh *Shell) observeCluster(ctx context.Context, key bus.Key) (*Situation, error) {
	view, err := sh.live(ctx, key.Namespace, func(clusters []*v1alpha1.DataCluster) *v1alpha1.DataCluster {
		if i := slices.IndexFunc(clusters, func(c *v1alpha1.DataCluster) bool { return c.Name == key.Name }); i >= 0 {
			return clusters[i]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	view.Command = sh.commands.Get(key)
	s := &Situation{View: view, WishChecks: map[string]*wire.CheckAnswer{}}
	return s, sh.readRecords(ctx, s)
}

// live reads the view of the cluster that pick chooses among those of a namespace.
func (sh *Shell) live(ctx context.Context, namespace string, pick func([]*v1alpha1.DataCluster) *v1alpha1.DataCluster) (View, error) {
	var list v1alpha1.DataClusterList
	if err := sh.env.Kube.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return View{}, fmt.Errorf("listing DataClusters: %w", err)
	}
	clusters := kube.Pointers(list.Items)
	cluster := pick(clusters)
	if cluster == nil {
		return View{}, nil
	}
	view := sh.viewOf(cluster, clusters)
	var err error
	if view.StatefulSet, err = kube.Find[appsv1.StatefulSet](ctx, sh.env.Kube, bus.Key{Namespace: namespace, Name: cluster.Spec.StatefulSet}); err != nil {
		return view, err
	}
	view.Pods, err = kube.ListMembers(ctx, sh.env.Kube, cluster, view.StatefulSet)
	return view, err
}

func (sh *Shell) mirrored(key bus.Key) View {
	cluster := sh.facts.DataClusters.Get(key)
	if cluster == nil {
		return View{Command: sh.commands.Get(key)}
	}
	view := sh.viewOf(cluster, append(sh.facts.Clusters(key.Namespace), cluster))
	view.StatefulSet, view.Pods = sh.facts.StatefulSet(cluster), sh.facts.Members(cluster)
	return view
}

func (sh *Shell) viewOf(cluster *v1alpha1.DataCluster, inNamespace []*v1alpha1.DataCluster) View {
	key := client.ObjectKeyFromObject(cluster)
	return View{
		Cluster: cluster, Adopter: kube.Adopter(inNamespace, cluster.Spec.StatefulSet).Name,
		Command: sh.commands.Get(key), Result: sh.results.Get(key),
		Guard: sh.scopes.Get(facts.ScopeKey), Wishes: sh.wishes.Get(key),
	}
}

// readRecords reads the records of the other operations that bear on the situation.
func (sh *Shell) readRecords(ctx context.Context, s *Situation) error {
	if s.Cluster == nil {
		return nil
	}
	load := func(id string) (*record.Record, error) {
		return sh.records.Load(ctx, bus.Key{Namespace: s.Cluster.Namespace, Name: id})
	}
	s.Others = nil
	for _, key := range sh.unfinishedOn(s.Cluster) {
		if s.Op != nil && key == s.Op.Key() {
			continue
		}
		other, err := load(key.Name)
		if err != nil {
			return err
		}
		if other.Unfinished() && !other.DryRun() && !other.Request.Data.All {
			s.Others = append(s.Others, other)
		}
	}
	slices.SortFunc(s.Others, func(a, b *record.Record) int { return cmp.Compare(a.Order, b.Order) })

	// An ended mark matters only to an operation that is about to replace it.
	if mark := s.Cluster.Status.Operation; mark.Active() || mark != nil && s.Op != nil {
		var err error
		if s.Marked, err = load(mark.ID); err != nil {
			return err
		}
	}
	if s.Op != nil || s.Cluster.Status.Operation.Active() {
		return nil
	}
	s.Attempts = map[string][]*record.Record{}
	for _, wish := range sh.procedures.wishes(&s.View) {
		for {
			attempt, err := load(AttemptID(wish.ID, len(s.Attempts[wish.ID])+1))
			if err != nil {
				return err
			}
			if !attempt.Exists() {
				break
			}
			s.Attempts[wish.ID] = append(s.Attempts[wish.ID], attempt)
		}
	}
	return nil
}

// unfinishedOn returns the operations on a cluster that the mirror shows as unfinished.
func (sh *Shell) unfinishedOn(cluster *v1alpha1.DataCluster) []bus.Key {
	return sh.records.Unfinished.Where(cluster.Namespace, func(latest events.Progress) bool {
		p := sh.procedures.of(latest.Verb)
		return p != nil && p.Concerns(latest.Target, cluster)
	})
}

func (sh *Shell) readClaims(ctx context.Context, s *Situation) error {
	var claims corev1.PersistentVolumeClaimList
	if err := sh.env.Kube.List(ctx, &claims, client.InNamespace(s.Cluster.Namespace)); err != nil {
		return fmt.Errorf("listing volume claims: %w", err)
	}
	s.Claims = kube.Pointers(claims.Items)
	return nil
}
