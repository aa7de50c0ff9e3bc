package driver

import (
	"context"
	"net"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Open makes a driver for a cluster.
type Open func(ctx context.Context, cluster Cluster) (Driver, error)

// Cluster is all that a driver is given.
type Cluster struct {
	Namespace string
	Name      string
	// StatefulSet names the one that the DataCluster has adopted. Twins and stand-ins belong to others.
	StatefulSet string
	Spec        v1alpha1.Driver
	// Pods are the members' pods that exist, by ordinal. An idle member that Handover still works on is listed even without one.
	Pods []Pod
	// Reach is the driver's only way to the network and to Secrets (rule StayInNamespace).
	Reach Reach
}

// Pod returns the member's pod of that name, if it exists.
func (c Cluster) Pod(name string) (Pod, bool) {
	for _, pod := range c.Pods {
		if pod.Name == name {
			return pod, true
		}
	}
	return Pod{}, false
}

// Pod is what a driver may know of a pod.
type Pod struct {
	Namespace string
	Name      string
	// IP is empty until the pod runs.
	IP string
	// Host is its DNS name up to the cluster's domain, as in "store-0.store.demo.svc", if it has one.
	Host string
	// Idle means that another pod holds its logical id: it is a twin whose swap has not begun or not committed, or it was
	// swapped out. Only Fill may give it data, it counts toward no shape or share, and its absence is no ill health.
	Idle bool
}

// Reach confines a driver to the pods and Secrets of its namespace, and to the pods of that namespace's peers.
type Reach interface {
	// Dial connects to a pod that was in Cluster.Pods or that this Reach returned.
	// The connection may lead through the API server, so its addresses mean nothing.
	Dial(ctx context.Context, pod Pod, port int) (net.Conn, error)

	// Resolve finds the pod behind a host that the data system named: a pod's IP, or
	// its DNS name, short or full. It fails with a [Fault] if that is out of bounds.
	Resolve(ctx context.Context, host string) (Pod, error)

	// ServicePods returns the pods that a Service of the namespace selects.
	// It fails with a [Fault] if there is no such Service.
	ServicePods(ctx context.Context, service string) ([]Pod, error)

	// Secret returns the data of a Secret of the namespace. It fails with a [Fault] if there is none.
	Secret(ctx context.Context, name string) (map[string][]byte, error)
}
