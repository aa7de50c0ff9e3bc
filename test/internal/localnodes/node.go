package localnodes

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/wait"
)

const heartbeatInterval = 10 * time.Second

var zones = []string{"zone-a", "zone-b", "zone-c"}

func (n *Nodes) register(ctx context.Context, number int) error {
	name := fmt.Sprint("node-", number)
	n.hosts[name] = offset(n.Network, firstNodeOffset+number-1)
	// Nothing is enforced, so the size only has to keep out of the scheduler's way.
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("250"),
	}
	_, err := n.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:     name,
			corev1.LabelOSStable:     runtime.GOOS,
			corev1.LabelArchStable:   runtime.GOARCH,
			corev1.LabelTopologyZone: zones[(number-1)%len(zones)],
		}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  healthyConditions(),
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: n.hosts[name].String()},
				{Type: corev1.NodeHostName, Address: name},
			},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:          "v" + programs.KubernetesVersion,
				ContainerRuntimeVersion: "process://sandbox",
				OperatingSystem:         runtime.GOOS,
				Architecture:            runtime.GOARCH,
			},
		},
	}, metav1.CreateOptions{})
	return err
}

func healthyConditions() []corev1.NodeCondition {
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: "SandboxRunning", LastHeartbeatTime: now, LastTransitionTime: now}
	}
	return []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse),
		condition(corev1.NodeReady, corev1.ConditionTrue),
	}
}

func (n *Nodes) heartbeat(ctx context.Context) {
	for {
		for name := range n.hosts {
			node, err := n.nodes.Get(name)
			if err != nil {
				continue // a deleted node stays deleted
			}
			if err := errors.Join(n.renewLease(ctx, name), n.recoverStatus(ctx, node)); err != nil && ctx.Err() == nil {
				n.Log.Warn().Err(err).Str("node", name).Msg("missed a heartbeat")
			}
		}
		if !wait.Sleep(ctx, heartbeatInterval) {
			return
		}
	}
}

func (n *Nodes) renewLease(ctx context.Context, node string) error {
	leases := n.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Get(ctx, node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease, err = leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: node},
			// The node controller, if it saw no time, would take no later one for a renewal.
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &node, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())},
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	lease.Spec.RenewTime = new(metav1.NowMicro())
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// recoverStatus undoes the Unknown that a node gets after a long silence, as when a laptop sleeps.
func (n *Nodes) recoverStatus(ctx context.Context, node *corev1.Node) error {
	node = node.DeepCopy()
	changed := false
	for _, healthy := range healthyConditions() {
		for i, condition := range node.Status.Conditions {
			if condition.Type == healthy.Type && condition.Status == corev1.ConditionUnknown {
				node.Status.Conditions[i], changed = healthy, true
			}
		}
	}
	if !changed {
		return nil
	}
	_, err := n.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

// AwaitSchedulable waits until the controller manager has lifted the taint that new nodes get.
func (n *Nodes) AwaitSchedulable(ctx context.Context) error {
	return wait.For(ctx, "the nodes", func(context.Context) error {
		for name := range n.hosts {
			node, err := n.nodes.Get(name)
			if err != nil {
				return err
			}
			if len(node.Spec.Taints) > 0 {
				return fmt.Errorf("%s has the taint %s", name, node.Spec.Taints[0].Key)
			}
		}
		return nil
	})
}
