package supervisor

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/handover-dev/handover/test/internal/process"
	"github.com/handover-dev/handover/test/internal/wait"
)

// Services are those that `handover run` knows.
var Services = []string{"watcher", "planner", "blacklist-syncer", "availability-tracker", "allocator", "swap-coordinator", "node-converter"}

// PeerNamespaces may hold the zones of one data system.
const PeerNamespaces = "zone-a,zone-b,zone-c"

// These can be named wherever a service can.
const (
	Bus = "nats"
	// APIServer takes the controller manager and the scheduler with it. In a cluster they end when they cannot renew their leases.
	APIServer = "kube-apiserver"
)

const (
	// Replica n of a server listens on its base port plus n.
	busClientPorts  = 14220
	busRoutePorts   = 16220
	busMonitorPorts = 18220
	servicePorts    = 19000 // plus 100 for each service
	maxReplicas     = 99

	shutdownGrace = 30 * time.Second // a pod's default
)

// A component is one replica of a service or of the bus.
type component struct {
	Component
	daemon *process.Daemon
	store  string // what Wipe removes; a service has none
}

func (s *Supervisor) address(port int) string {
	return netip.AddrPortFrom(s.host, uint16(port)).String()
}

// launch starts a component. Its log bears the plain name if there is only one of its kind.
func (s *Supervisor) launch(c component, replicas int, spec process.Spec, readyPath string) error {
	if spec.Name = c.Name; replicas == 1 {
		spec.Name = c.Service
	}
	c.Log = s.owner.LogPath(spec.Name)
	c.daemon = s.owner.Daemon(spec, wait.HTTP(c.URL+readyPath))
	s.components = append(s.components, c)
	s.info.Components = append(s.info.Components, c.Component)
	s.onStop(c.daemon.Kill)
	return c.daemon.Start()
}

func (s *Supervisor) newComponent(service string, replica, port int) component {
	return component{Component: Component{Service: service, Name: fmt.Sprint(service, "-", replica), URL: "http://" + s.address(port)}}
}

func (s *Supervisor) startBus(program string) error {
	dir := filepath.Join(s.options.Dir, "nats")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var urls []string
	for n := 1; n <= s.options.NATSServers; n++ {
		urls = append(urls, "nats://"+s.address(busClientPorts+n))
	}
	s.info.NATSURL = strings.Join(urls, ",")

	for n := 1; n <= s.options.NATSServers; n++ {
		c := s.newComponent(Bus, n, busMonitorPorts+n)
		c.store = filepath.Join(dir, c.Name)
		config := fmt.Sprintf("server_name: %q\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: always}\n",
			c.Name, s.address(busClientPorts+n), s.address(busMonitorPorts+n), c.store)
		if s.options.NATSServers > 1 {
			routes, advertising, err := s.routesOf(n)
			if err != nil {
				return err
			}
			config += fmt.Sprintf("cluster {name: handover, listen: %q, %s, routes: [\"nats://%s\"]}\n",
				s.address(busRoutePorts+n), advertising, strings.Join(routes, `", "nats://`))
		}
		if err := os.WriteFile(c.store+".conf", []byte(config), 0o644); err != nil {
			return err
		}
		if err := s.launch(c, s.options.NATSServers, process.Spec{Path: program, Args: []string{"--config", c.store + ".conf"}}, "/healthz"); err != nil {
			return err
		}
	}
	return nil
}

func (s *Supervisor) startServices(ctx context.Context, program string) error {
	for _, service := range s.options.Services {
		for n := 1; n <= s.options.Replicas; n++ {
			port := servicePorts + 100*slices.Index(Services, service) + n
			args := []string{"run", service, "--listen", s.address(port), "--own-namespace", Release}
			c, kubeconfig := s.newComponent(service, n, port), s.info.Kubeconfig
			if service == "planner" {
				kubeconfig = s.plannerKubeconfig()
				args = append(args, "--stream-replicas", strconv.Itoa(s.options.NATSServers), "--kubeconfig", kubeconfig)
			}
			if service == "watcher" {
				args = append(append(args, "--planner-user", plannerUser), s.webhookFlags(guard, n)...)
			}
			if service == "availability-tracker" {
				args = append(args, s.webhookFlags(evictions, n)...)
			}
			if service == "swap-coordinator" {
				args = append(args, s.webhookFlags(replacements, n)...)
			}
			if service == "node-converter" {
				args = append(args, "--job-image", "handover:"+imageTag)
			}
			if service == "blacklist-syncer" {
				args = append(args, "--peer-namespaces", PeerNamespaces)
			}
			if service == "allocator" {
				args = append(args, s.doorFlags(n)...)
			}
			if s.options.Detour != nil {
				flags, err := s.detourFlags(c, n, kubeconfig)
				if err != nil {
					return err
				}
				args = append(args, flags...)
			}
			spec := process.Spec{Path: program, Args: append(args, s.options.Flags[service]...), Env: append(s.info.Environ(s.options.Dir), s.options.Env...)}
			if err := s.launch(c, s.options.Replicas, spec, "/readyz"); err != nil {
				return err
			}
		}
	}
	// The others cannot be ready before the planner has made the streams, so its failure is the one to report.
	for _, service := range append([]string{"planner"}, s.options.Services...) {
		if slices.Contains(s.options.Services, service) {
			if err := s.act(ctx, Order{Action: Await, Target: service}); err != nil {
				return err
			}
		}
	}
	return nil
}

// act carries out an order on every component that it names.
func (s *Supervisor) act(ctx context.Context, order Order) error {
	targets, err := s.find(order.Target)
	if err != nil {
		return err
	}
	for _, c := range targets {
		switch order.Action {
		case Kill:
			c.daemon.Kill()
		case Stop:
			c.daemon.Stop(shutdownGrace)
		case Pause:
			c.daemon.Signal(syscall.SIGSTOP)
		case Resume:
			c.daemon.Signal(syscall.SIGCONT)
		case Launch:
			err = c.daemon.Start()
		case Await:
			err = c.daemon.Await(ctx)
		case Wipe:
			if c.store == "" {
				return fmt.Errorf("%s keeps nothing on disk; only %s can be wiped", order.Target, Bus)
			}
			c.daemon.Kill()
			err = os.RemoveAll(c.store)
		default:
			err = fmt.Errorf("unknown action %q", order.Action)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Supervisor) find(target string) ([]component, error) {
	if s.options.RealNodes && len(s.options.Services) > 0 {
		return nil, fmt.Errorf("on real nodes Handover runs in pods; use `kubectl -n %s delete pod -l app.kubernetes.io/component=%s`", Release, target)
	}
	if target == APIServer && s.plane != nil {
		var all []component
		for _, daemon := range s.plane.Kubernetes() {
			all = append(all, component{daemon: daemon})
		}
		return all, nil
	}
	if len(s.components) == 0 {
		return nil, fmt.Errorf("this sandbox runs no %q, nor any other service or bus", target)
	}
	var found []component
	var choices []string
	for _, c := range s.components {
		if c.Service == target || c.Name == target {
			found = append(found, c)
		}
		choices = append(choices, c.Service)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("this sandbox runs no %q; choose from %s, or one replica, such as %s",
			target, strings.Join(slices.Compact(choices), ", "), s.components[0].Name)
	}
	return found, nil
}
