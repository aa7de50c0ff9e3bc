// Package spec holds a YurtCluster's spec against what a node's host step can do with it.
package spec

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

var roles = []events.NodeRole{events.CloudNode, events.EdgeNode}

// Resolve is [yurt.Resolve], and also refuses a hub that no node could run.
func Resolve(cluster *v1alpha1.YurtCluster) (*yurt.Config, error) {
	config, err := yurt.Resolve(cluster)
	if err != nil || config.Deleting {
		return config, err
	}
	anyNode := &corev1.Node{}
	anyNode.Name = "any"
	for _, role := range roles {
		if !config.Hubs[role].Enabled {
			continue
		}
		if err := Order(config, hostwork.Convert, "any", anyNode, role).Validate(); err != nil {
			return nil, fmt.Errorf("spec.yurtHub.%s: %w", role, err)
		}
	}
	return config, nil
}

// Order returns the order for a node. The role matters only to a conversion.
func Order(config *yurt.Config, action hostwork.Action, revision string, node *corev1.Node, role events.NodeRole) hostwork.Order {
	order := hostwork.Order{Action: action, Node: node.Name, Revision: revision, PatienceSeconds: int(config.Rollout.Timeout / time.Second)}
	if action == hostwork.Convert {
		hub := config.Hubs[role]
		order.PodManifestsPath, order.KubeadmConfPath = hub.PodManifestsPath, hub.KubeadmConfPath
		order.Hub = hostwork.Hub{
			Role: hostwork.Role(role), Image: hub.Image, Version: hub.Version, Pool: node.Labels[v1alpha1.NodePoolLabel], ExtraArgs: hub.Args,
		}
	}
	return order
}

// Warnings are what is valid in a spec, but unlikely to work.
func Warnings(config *yurt.Config) (warnings []string) {
	for _, role := range roles {
		if hub := config.Hubs[role]; hub.Enabled && !(hostwork.Hub{Version: hub.Version}).Since(0) {
			warnings = append(warnings, fmt.Sprintf(
				"the %s hub is %s, which asks for a certificate that Kubernetes has not signed since 1.22; use 1.4 or later", role, hub.Version))
		}
	}
	return warnings
}
