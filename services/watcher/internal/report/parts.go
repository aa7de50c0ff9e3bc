// Package report keeps the facts on the bus equal to the objects in Kubernetes.
//
// Every replica watches and every replica publishes, so there is no election and
// no gap when one dies. A fact never goes back in time because it is only replaced
// by compare-and-set, and only by something known to be newer: an object with a higher
// resourceVersion, the deletion of that very object, or a live read that was made after the fact was read.
package report

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/service"
)

// Parts returns what there is to run.
func Parts(env service.Env) (service.Parts, error) {
	var parts service.Parts
	err := errors.Join(
		add(&parts, env, facts.DataClusters),
		add(&parts, env, facts.StatefulSets),
		add(&parts, env, facts.Pods),
		add(&parts, env, facts.Deployments),
		add(&parts, env, facts.ReplicaSets),
		add(&parts, env, facts.DaemonSets),
		add(&parts, env, facts.Budgets),
		add(&parts, env, facts.Nodes),
		add(&parts, env, facts.YurtClusters),
		add(&parts, env, facts.Fleets),
	)
	watching := parts.Ready
	parts.Tasks = append(parts.Tasks, func(ctx context.Context, _ *bus.Conn) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if watching() == nil {
				beat(ctx, env)
			}
		}, facts.HeartbeatInterval)
		return nil
	})
	return parts, err
}

// beat reads something first, since an informer that has lost the API server just goes quiet.
func beat(ctx context.Context, env service.Env) {
	reading, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err := env.Kube.List(reading, facts.DataClusters.NewList(), client.Limit(1))
	if err == nil {
		err = facts.Beat(ctx, env.Bus)
	}
	if err != nil && ctx.Err() == nil {
		env.Log.Warn().Err(err).Msg("missed a heartbeat")
	}
}
