// Package controlplane runs a real etcd, API server, controller manager and
// scheduler as local processes. It knows nothing about nodes.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/handover-dev/handover/test/internal/pki"
	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/wait"
)

// Options describe a control plane. Owner and Address are required.
type Options struct {
	// Owner runs the processes. Keys go to <Dir>/pki, data to <Dir>/etcd, and
	// the administrator's credentials to <Dir>/kubeconfig.
	Owner process.Owner
	// Dial reaches the Owner's network, if that is not ours.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Address is advertised, and is where clients reach the API server. With a
	// loopback address the Service "kubernetes" has no endpoints.
	Address     netip.AddrPort
	BindAddress netip.Addr // default: Address
	ExtraHosts  []string   // more names and addresses for the serving certificate

	// EtcdAddress defaults to port 12379 of Address. The next port is taken too.
	EtcdAddress  netip.AddrPort
	ServiceRange netip.Prefix // default: 10.212.0.0/20

	// Extra flags come last, so they override the built-in ones.
	APIServerFlags, ControllerManagerFlags, SchedulerFlags []string
}

// A ControlPlane is running until Stop.
type ControlPlane struct {
	// Authority is trusted for client certificates, and signed the serving certificate.
	Authority *pki.Authority
	// Kubeconfig is the path of an administrator's credentials; Config and Client hold the same.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface

	options Options
	paths   programs.Paths
	daemons []*process.Daemon
}

// Start installs the programs if need be, and returns when the API server is
// ready. The controllers are still starting then: see AwaitNamespace.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	options.BindAddress = cmp.Or(options.BindAddress, options.Address.Addr())
	options.EtcdAddress = cmp.Or(options.EtcdAddress, netip.AddrPortFrom(options.Address.Addr(), 12379))
	options.ServiceRange = cmp.Or(options.ServiceRange, netip.MustParsePrefix("10.212.0.0/20"))

	paths, err := programs.Install(ctx, programs.Kubernetes, programs.Etcd)
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Kubeconfig: filepath.Join(options.Owner.Dir, "kubeconfig"), options: options, paths: paths}
	if err := c.writeCredentials(); err != nil {
		return nil, fmt.Errorf("making the cluster's keys: %w", err)
	}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *ControlPlane) start(ctx context.Context) error {
	for _, step := range []struct {
		command string
		flags   []string
		ready   wait.Check
	}{
		{"etcd", c.etcdFlags(), c.etcdListens},
		{"kube-apiserver", c.apiServerFlags(), c.apiServerReady},
		{"kube-controller-manager", c.controllerManagerFlags(), started},
		{"kube-scheduler", c.schedulerFlags(), started},
	} {
		// Tests are short of cores sooner than of memory.
		spec := process.Spec{Name: step.command, Path: c.paths[step.command], Args: step.flags, Env: []string{"GOGC=300"}}
		daemon := c.options.Owner.Daemon(spec, step.ready)
		if err := daemon.Start(); err != nil {
			return err
		}
		c.daemons = append(c.daemons, daemon)
		if err := daemon.Await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Stop kills the control plane. Its data is not meant to be used again.
func (c *ControlPlane) Stop() {
	for _, daemon := range slices.Backward(c.daemons) {
		daemon.Kill()
	}
}

// Kubernetes returns all processes but etcd, for a test to kill and start again.
func (c *ControlPlane) Kubernetes() []*process.Daemon { return c.daemons[1:] }

// StopControllers leaves only etcd and the API server.
func (c *ControlPlane) StopControllers() {
	for _, daemon := range c.daemons[2:] {
		daemon.Kill()
	}
}

// URL returns the API server's address.
func (c *ControlPlane) URL() string { return "https://" + c.options.Address.String() }

// AwaitNamespace waits until the controller manager has prepared a namespace to take pods.
func AwaitNamespace(ctx context.Context, client kubernetes.Interface, namespace string) error {
	return wait.For(ctx, "kube-controller-manager to prepare namespace "+namespace, func(ctx context.Context) error {
		_, err := client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *ControlPlane) etcdListens(ctx context.Context) error {
	dial := c.options.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", c.options.EtcdAddress.String())
	if err != nil {
		return err
	}
	return conn.Close()
}

func (c *ControlPlane) apiServerReady(ctx context.Context) error {
	return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

func started(context.Context) error { return nil }
