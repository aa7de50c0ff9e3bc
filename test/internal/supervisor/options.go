package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/handover-dev/handover/test/internal/examples"
	"github.com/handover-dev/handover/test/internal/localnodes"
	"github.com/handover-dev/handover/test/internal/programs"
	"github.com/handover-dev/handover/test/internal/realnodes"
)

// DefaultNodes is two for each zone.
const DefaultNodes = 6

// Options describe a sandbox. A zero field means the default.
type Options struct {
	Dir         string
	Nodes       int      // default DefaultNodes
	RealNodes   bool     // real kubelets, which takes root; see docs/real-nodes.md
	NATSServers int      // 1 (default) or 3
	Examples    []string // loaded into namespace demo

	// Services are the ones to run: nil means all of them, and an empty list none.
	Services []string
	Replicas int    // of each service; default 1
	Handover string // the binary's path; by default it is built from the checkout
	// Flags are further flags, by service or for kube-controller-manager. Real nodes ignore them.
	Flags map[string][]string
	// Env has further variables for the services, as NAME=value. Real nodes ignore them too.
	Env []string
	// Detour, if set, carries all that the services say to NATS and Kubernetes. Real nodes ignore it.
	Detour Detour

	// These two are for a sandbox in a container, whose neighbours are not on its loopback.
	NATSURL string     // a bus to use instead of starting one
	APIBind netip.Addr // 0.0.0.0 opens the API server to them

	// Programs go on the PATH of users and pods, beside kubectl, handover and what the examples need.
	Programs []programs.Source
}

// Resolve fills in the defaults and refuses what cannot work.
func (o Options) Resolve() (Options, error) {
	o.Nodes = cmp.Or(o.Nodes, DefaultNodes)
	o.NATSServers = cmp.Or(o.NATSServers, 1)
	o.Replicas = cmp.Or(o.Replicas, 1)
	if o.Services == nil {
		o.Services = Services
	}
	switch {
	case o.Dir == "":
		return o, errors.New("the sandbox needs a folder; name one with --dir")
	case strings.Contains(o.Dir, ":"):
		return o, fmt.Errorf("%s cannot go on a PATH; choose a folder with no colon in its name", o.Dir)
	case o.Nodes < 1 || o.Nodes > localnodes.MaxNodes:
		return o, fmt.Errorf("a sandbox has 1 to %d nodes, not %d", localnodes.MaxNodes, o.Nodes)
	case o.NATSServers != 1 && o.NATSServers != 3:
		return o, fmt.Errorf("the bus has 1 or 3 servers, not %d", o.NATSServers)
	case o.NATSURL != "" && o.NATSServers != 1:
		return o, errors.New("with --nats-url the sandbox starts no bus; leave out --nats-servers")
	case o.APIBind.IsValid() && !o.APIBind.IsUnspecified():
		return o, fmt.Errorf("on %s alone, the API server would be out of the sandbox's own reach; --api-bind takes 0.0.0.0", o.APIBind)
	case o.RealNodes && (o.NATSURL != "" || o.APIBind.IsValid()):
		return o, errors.New("real nodes have a network of their own; leave out --nats-url and --api-bind")
	case o.Replicas < 1 || o.Replicas > maxReplicas:
		return o, fmt.Errorf("a service has 1 to %d replicas, not %d", maxReplicas, o.Replicas)
	}
	for _, service := range o.Services {
		if !slices.Contains(Services, service) {
			return o, fmt.Errorf("there is no service %q; choose from %s, or none", service, strings.Join(Services, ", "))
		}
	}
	o.Services = slices.DeleteFunc(slices.Clone(Services), func(service string) bool { return !slices.Contains(o.Services, service) })
	for _, name := range o.Examples {
		if _, err := examples.Load(name); err != nil {
			return o, err
		}
	}
	var err error
	o.Dir, err = filepath.Abs(o.Dir)
	return o, err
}

// Install gets every program that the sandbox needs, which takes minutes the
// first time. It returns those that go on the PATH.
func (o Options) Install(ctx context.Context) (programs.Paths, error) {
	if _, err := programs.Etcd.Install(ctx); err != nil {
		return nil, err
	}
	sources := append([]programs.Source{programs.NATSServer}, o.Programs...)
	if o.RealNodes {
		if err := realnodes.Install(ctx); err != nil {
			return nil, err
		}
		sources = append(sources, programs.Helm)
	}
	for _, name := range o.Examples {
		example, err := examples.Load(name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, example.Needs...)
	}
	if o.Handover == "" && len(o.Services) > 0 {
		sources = append(sources, programs.Handover)
	}
	paths, err := programs.Install(ctx, sources...)
	if err != nil {
		return nil, err
	}
	if o.Handover != "" {
		paths["handover"] = o.Handover
	}
	paths["kubectl"], err = programs.Kubernetes.Path(ctx, "kubectl")
	return paths, err
}
