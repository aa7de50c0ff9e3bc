// Package localnodes stands in for kubelets. Its nodes run each pod's commands
// as local processes, on a loopback address of the pod's own, with no container
// and no privileges. docs/sandbox.md lists what a pod can and cannot count on.
package localnodes

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/handover-dev/handover/test/internal/hostfolder"
	"github.com/handover-dev/handover/test/internal/pki"
	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/provisioner"
)

// MaxNodes is how many nodes fit below the first pod address.
const MaxNodes = 200

// Options describe the nodes.
type Options struct {
	Client kubernetes.Interface
	// Owner runs the pods. Their files go to the folders pods, volumes and nodes of its Dir.
	Owner process.Owner
	Count int
	// Network is a loopback range larger than a /24. Its first ten addresses are left to the caller.
	Network netip.Prefix
	// Path is the pods' PATH.
	Path string
	Log  zerolog.Logger
	// WriteKubeconfig, if set, has each node's folder laid out as a host that can be converted: see package hostfolder.
	WriteKubeconfig func(path string, id pki.Identity) error
}

// Nodes are node-1 to node-<Count>.
type Nodes struct {
	Options
	hosts     map[string]netip.Addr // by node name
	addresses *addressBook
	disks     disks
	services  corelisters.ServiceLister
	nodes     corelisters.NodeLister

	cancel    context.CancelFunc
	informers informers.SharedInformerFactory
	running   sync.WaitGroup

	mu   sync.Mutex
	pods map[types.NamespacedName]*pod // the newest of each name
}

// Start registers the nodes and a default StorageClass. They work until Stop; ctx only bounds the start.
func Start(ctx context.Context, options Options) (*Nodes, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	factory := informers.NewSharedInformerFactory(options.Client, 0)
	n := &Nodes{
		Options:   options,
		hosts:     map[string]netip.Addr{},
		addresses: newAddressBook(options.Network),
		disks:     disks{filepath.Join(options.Owner.Dir, "volumes")},
		services:  factory.Core().V1().Services().Lister(),
		nodes:     factory.Core().V1().Nodes().Lister(),
		cancel:    cancel,
		informers: factory,
		pods:      map[types.NamespacedName]*pod{},
	}
	if err := n.start(ctx, life); err != nil {
		n.Stop()
		return nil, fmt.Errorf("starting the nodes: %w", err)
	}
	return n, nil
}

func (n *Nodes) start(ctx, life context.Context) error {
	for i := 1; i <= n.Count; i++ {
		if err := n.register(ctx, i); err != nil {
			return err
		}
	}
	if err := n.startHosts(life); err != nil {
		return err
	}
	stopProvisioner, err := provisioner.Start(ctx, provisioner.Options{Client: n.Client, Storage: n.disks, Log: n.Log})
	if err != nil {
		return err
	}
	n.running.Go(func() {
		<-life.Done()
		stopProvisioner()
	})
	core := n.informers.Core().V1()
	if err := onChange(core.Pods().Informer(), func(object *corev1.Pod, gone bool) { n.observe(life, object, gone) }); err != nil {
		return err
	}
	if err := onChange(core.ConfigMaps().Informer(), func(c *corev1.ConfigMap, _ bool) { n.refreshFiles(c.Namespace) }); err != nil {
		return err
	}
	if err := onChange(core.Secrets().Informer(), func(s *corev1.Secret, _ bool) { n.refreshFiles(s.Namespace) }); err != nil {
		return err
	}
	n.informers.StartWithContext(life)
	n.informers.WaitForCacheSync(ctx.Done())
	n.running.Go(func() { n.heartbeat(life) })
	return ctx.Err()
}

func (n *Nodes) startHosts(life context.Context) error {
	if n.WriteKubeconfig == nil {
		return nil
	}
	for name, address := range n.hosts {
		wait, err := hostfolder.Start(life, hostfolder.Options{Owner: n.Owner, Node: name, Address: address, Path: n.Path, WriteKubeconfig: n.WriteKubeconfig})
		if err != nil {
			return fmt.Errorf("making the host folder of %s: %w", name, err)
		}
		n.running.Go(wait)
	}
	return nil
}

// Stop kills every pod, as a power cut would.
func (n *Nodes) Stop() {
	n.cancel()
	n.informers.Shutdown()
	n.running.Wait()
}

// SignalPod signals the running containers of a pod.
func (n *Nodes) SignalPod(name types.NamespacedName, signal syscall.Signal) error {
	n.mu.Lock()
	p := n.pods[name]
	n.mu.Unlock()
	if p == nil || !p.signal(signal) {
		return fmt.Errorf("pod %s has no running container", name)
	}
	return nil
}

// observe hands a pod's new state to whoever runs it.
func (n *Nodes) observe(ctx context.Context, object *corev1.Pod, gone bool) {
	name := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	n.mu.Lock()
	defer n.mu.Unlock()

	previous := n.pods[name]
	if previous != nil {
		if previous.spec.UID == object.UID {
			previous.update(object, gone)
			return
		}
		previous.update(previous.spec, true) // the watch missed its deletion
	}
	if _, ours := n.hosts[object.Spec.NodeName]; gone || !ours {
		return
	}
	p := newPod(n, object)
	n.pods[name] = p
	n.running.Go(func() {
		if previous != nil {
			<-previous.removed // it has the same address and volumes
		}
		p.run(ctx)
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.pods[name] == p {
			delete(n.pods, name)
			n.addresses.release(name)
		}
	})
}

func (n *Nodes) refreshFiles(namespace string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, p := range n.pods {
		if name.Namespace == namespace {
			p.filesStale.raise()
		}
	}
}

func onChange[T any](informer cache.SharedIndexInformer, handle func(object *T, gone bool)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object.(*T), false) },
		UpdateFunc: func(_, object any) { handle(object.(*T), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			handle(object.(*T), true)
		},
	})
	return err
}

// A flag wakes one goroutine, however often it is raised in the meantime.
type flag chan struct{}

func newFlag() flag { return make(flag, 1) }

func (f flag) raise() {
	select {
	case f <- struct{}{}:
	default:
	}
}
