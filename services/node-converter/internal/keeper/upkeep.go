package keeper

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/addons"
	"github.com/handover-dev/handover/services/node-converter/internal/change"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	// upkeepInterval is how soon a lost cluster object or a new rival is noticed, and obstacleInterval how soon that the way is clear.
	upkeepInterval   = time.Minute
	obstacleInterval = 3 * time.Second
)

// upkeep is what was last done about the cluster objects.
type upkeep struct {
	cluster types.UID
	cleared bool

	generation int64
	needs      addons.Needs
	at         time.Time
	obstacle   *events.Blocker
	foreign    []string
}

func (u upkeep) interval() time.Duration {
	if u.obstacle != nil {
		return obstacleInterval
	}
	return upkeepInterval
}

// prepare makes the cluster objects, unless something else converts nodes.
func (k *Keeper) prepare(ctx context.Context, o *overview) error {
	needs := addons.Needs{Tunnel: o.config.Tunnel, PullSecrets: k.image.Secrets()}
	for _, s := range o.standings {
		needs.Hub = needs.Hub || o.config.Hubs[s.Goal.Role].Enabled || mayHaveHub(s)
		if yurt.IsControlPlane(s.Node) && s.Goal.Role != events.EdgeNode {
			needs.ControlPlaneNodes++
		}
	}
	if last := k.kept; last.generation != o.cluster.Generation || !reflect.DeepEqual(last.needs, needs) || o.now.Sub(last.at) >= last.interval() {
		next := upkeep{cluster: last.cluster, generation: o.cluster.Generation, needs: needs, at: o.now}
		k.kept.cleared = false
		var err error
		if next.obstacle, err = findRival(ctx, k.env.Kube); err == nil && next.obstacle == nil {
			next.foreign, err = k.keepObjects(ctx, o, needs)
		}
		if refusal := kube.Refusal(err); refusal != nil {
			next.obstacle = refusal
		} else if err != nil {
			return err
		}
		k.kept = next
	}
	o.obstacle, o.foreign = k.kept.obstacle, k.kept.foreign
	return nil
}

func mayHaveHub(s yurt.Standing) bool {
	return s.Record != nil && (s.Record.Touched || s.Record.Change != nil)
}

// keepObjects reads the nodes live before the hubs lose their rights.
func (k *Keeper) keepObjects(ctx context.Context, o *overview, needs addons.Needs) ([]string, error) {
	if !needs.Hub {
		live, err := k.surveyLive(ctx, o.config)
		if err != nil {
			return nil, err
		}
		needs.Hub = slices.ContainsFunc(live, mayHaveHub)
	}
	if needs.Tunnel.Server.Enabled && needs.ControlPlaneNodes == 0 {
		slice, err := kube.Find[discoveryv1.EndpointSlice](ctx, k.env.Kube, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"})
		if err != nil {
			return nil, err
		}
		if slice != nil {
			needs.APIServers = int32(len(slice.Endpoints))
		}
	}
	return addons.Keep(ctx, k.env.Kube, needs)
}

// clear removes the cluster objects once no node needs them, and then lets a deleted YurtCluster go.
// The mirror is only the reason to look (rule LookBeforeDestroying).
func (k *Keeper) clear(ctx context.Context, o *overview) (gone bool, err error) {
	if o.standings, err = k.surveyLive(ctx, o.config); err != nil || o.concernsNodes() {
		return false, err
	}
	// From here on the YurtCluster is not Prepared, so no node begins.
	if err := k.report(ctx, o); err != nil {
		return false, err
	}
	if _, err := addons.Keep(ctx, k.env.Kube, addons.Needs{}); err != nil {
		return false, err
	}
	if k.kept = (upkeep{cluster: o.cluster.UID, cleared: true}); !o.config.Deleting {
		return false, nil
	}
	if err := errors.Join(k.forgetTroubles(ctx, o), change.DeleteJobs(ctx, k.env.Kube)); err != nil {
		return false, err
	}
	for _, s := range o.standings {
		if s.State == yurt.Abandoned {
			kube.Event{Warning: true, Reason: "Abandoned", Message: "the YurtCluster went without reverting this node; one with empty sets will revert it"}.
				Post(ctx, k.env.Kube, wire.Converter, s.Node)
		}
	}
	return true, kube.Change(ctx, k.env.Kube, o.cluster, func(c *v1alpha1.YurtCluster) { controllerutil.RemoveFinalizer(c, v1alpha1.Finalizer) })
}

func (k *Keeper) surveyLive(ctx context.Context, config *yurt.Config) (standings []yurt.Standing, _ error) {
	for page := (corev1.NodeList{}); ; page = (corev1.NodeList{ListMeta: page.ListMeta}) {
		if err := k.env.Kube.List(ctx, &page, client.Limit(500), client.Continue(page.Continue)); err != nil {
			return nil, fmt.Errorf("listing the nodes: %w", err)
		}
		for _, node := range kube.Pointers(page.Items) {
			standings = append(standings, config.Assess(facts.Nodes.Of(node)))
		}
		if page.Continue == "" {
			return standings, nil
		}
	}
}
