// Package supervisor is the process that a sandbox hangs from. It starts the
// control plane, the nodes, the bus and the services, and takes orders on a
// socket in the sandbox's folder.
package supervisor

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/zerologr"
	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/test/internal/controlplane"
	"github.com/handover-dev/handover/test/internal/examples"
	"github.com/handover-dev/handover/test/internal/localnodes"
	"github.com/handover-dev/handover/test/internal/manifests"
	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/programs"
)

const (
	// DemoNamespace always exists, and holds the examples that Options name.
	DemoNamespace = "demo"
	// LogName names the supervisor's own log.
	LogName = "sandbox"

	apiServerPort = 16443
	startTimeout  = 5 * time.Minute
)

// A Supervisor runs one sandbox.
type Supervisor struct {
	options Options
	owner   process.Owner
	host    netip.Addr // of everything but nodes and pods

	ready      atomic.Bool // the fields below are complete
	plane      *controlplane.ControlPlane
	nodes      *localnodes.Nodes
	components []component
	info       Info

	undo []func()
	stop context.CancelFunc
	done chan struct{}
}

// Start returns when the sandbox is ready. It runs until Stop or Down; ctx only bounds the start.
func Start(ctx context.Context, options Options) (*Supervisor, error) {
	options, err := options.Resolve()
	if err != nil {
		return nil, err
	}
	paths, err := options.Install(ctx)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Supervisor{options: options, owner: process.Owner{Dir: options.Dir}, stop: stop, done: make(chan struct{})}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(life, cancel)()
	err = s.start(ctx, paths)

	context.AfterFunc(life, func() {
		for _, undo := range slices.Backward(s.undo) {
			undo()
		}
		close(s.done)
	})
	if err != nil {
		s.Stop()
		return nil, err
	}
	s.ready.Store(true)
	return s, nil
}

// Stop ends every process and removes all state but the logs.
func (s *Supervisor) Stop() {
	s.stop()
	<-s.done
}

// Done is closed when the sandbox is down, whoever took it down.
func (s *Supervisor) Done() <-chan struct{} { return s.done }

func (s *Supervisor) onStop(undo func()) { s.undo = append(s.undo, undo) }

func (s *Supervisor) start(ctx context.Context, paths programs.Paths) error {
	release, err := Claim(ctx, s.options.Dir)
	if err != nil {
		return err
	}
	s.onStop(release)
	if err := s.serve(); err != nil {
		return err
	}
	network, releaseNetwork, err := claimNetwork(s.options.Dir)
	if err != nil {
		return err
	}
	s.onStop(releaseNetwork)
	s.host = network.Addr().Next()
	if err := paths.LinkInto(BinDir(s.options.Dir)); err != nil {
		return err
	}

	if s.options.RealNodes {
		return s.startOnRealNodes(ctx, paths)
	}
	if s.info.NATSURL = s.options.NATSURL; s.info.NATSURL == "" {
		if err := s.startBus(paths["nats-server"]); err != nil {
			return err
		}
	}
	kube, err := s.startCluster(ctx, network)
	if err != nil {
		return err
	}
	applied, err := s.applyExamples(ctx, kube)
	if err != nil {
		return err
	}
	if s.options.NATSURL == "" {
		if err := s.act(ctx, Order{Action: Await, Target: Bus}); err != nil {
			return err
		}
	}
	if err := s.startServices(ctx, paths["handover"]); err != nil {
		return err
	}
	s.info.Managed = len(s.options.Services) == len(Services)
	if err := examples.Await(ctx, kube, applied, s.info.Managed); err != nil {
		return err
	}
	return writeEnv(s.options.Dir, s.info)
}

func (s *Supervisor) startCluster(ctx context.Context, network netip.Prefix) (client.Client, error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{
		Owner:       s.owner,
		Address:     netip.AddrPortFrom(s.host, apiServerPort),
		BindAddress: s.options.APIBind,
		// The API server refuses loopback addresses in endpoints, so these could only fail.
		ControllerManagerFlags: append([]string{
			"--controllers=*,-endpoints-controller,-endpointslice-controller,-endpointslice-mirroring-controller",
			"--cluster-signing-cert-file=" + filepath.Join(s.options.Dir, "pki", "ca.crt"),
			"--cluster-signing-key-file=" + filepath.Join(s.options.Dir, "pki", "ca.key"),
		}, s.options.Flags["kube-controller-manager"]...),
	})
	if err != nil {
		return nil, err
	}
	s.onStop(plane.Stop)
	s.plane, s.info.Kubeconfig = plane, plane.Kubeconfig

	logFile, err := s.owner.OpenLog(LogName)
	if err != nil {
		return nil, err
	}
	s.onStop(func() { logFile.Close() })
	log := zerolog.New(logFile).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	ctx = klog.NewContext(ctx, zerologr.New(&log))
	s.nodes, err = localnodes.Start(ctx, localnodes.Options{
		Client: plane.Client, Owner: s.owner, Count: s.options.Nodes, Network: network, Log: log, WriteKubeconfig: plane.WriteKubeconfig,
		Path: strings.Join([]string{BinDir(s.options.Dir), os.Getenv("PATH")}, string(filepath.ListSeparator)),
	})
	if err != nil {
		return nil, err
	}
	s.onStop(s.nodes.Stop)

	kube, err := manifests.NewClient(plane.Config)
	if err != nil {
		return nil, err
	}
	if err := manifests.InstallCRDs(ctx, kube); err != nil {
		return nil, err
	}
	if slices.Contains(s.options.Services, "allocator") {
		if err := s.prepareDoors(ctx, kube); err != nil {
			return nil, err
		}
	}
	if err := manifests.CreateNamespace(ctx, kube, DemoNamespace); err != nil {
		return nil, err
	}
	if slices.Contains(s.options.Services, "watcher") || slices.Contains(s.options.Services, "planner") {
		if err := s.prepareWebhooks(ctx, plane); err != nil {
			return nil, err
		}
	}
	return kube, s.nodes.AwaitSchedulable(ctx)
}

func (s *Supervisor) applyExamples(ctx context.Context, kube client.Client) ([]*unstructured.Unstructured, error) {
	var applied []*unstructured.Unstructured
	for _, name := range s.options.Examples {
		example, err := examples.Load(name)
		if err != nil {
			return nil, err
		}
		if err := manifests.Apply(ctx, kube, DemoNamespace, example.Objects); err != nil {
			return nil, fmt.Errorf("example %s: %w", name, err)
		}
		applied = append(applied, example.Objects...)
	}
	return applied, nil
}
