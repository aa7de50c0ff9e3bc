package supervisor

import (
	"fmt"
	"slices"
)

// A Detour leads a sandbox's connections through a test. Each method is told the real way, and returns the one to take.
type Detour interface {
	Bus(replica string, servers []string) (address string, _ error)
	Kubernetes(replica, kubeconfig string) (path string, _ error)
	Route(from, to, address string) (string, error)
}

// detourFlags attach replica n to NATS server n, and to the next while that is down.
func (s *Supervisor) detourFlags(c component, n int, kubeconfig string) ([]string, error) {
	var servers []string
	for i := range s.options.NATSServers {
		servers = append(servers, s.address(busClientPorts+1+(n-1+i)%s.options.NATSServers))
	}
	bus, err := s.options.Detour.Bus(c.Name, servers)
	if err != nil {
		return nil, err
	}
	kubeconfig, err = s.options.Detour.Kubernetes(c.Name, kubeconfig)
	return []string{"--nats-url", "nats://" + bus, "--kubeconfig", kubeconfig}, err
}

// routesOf returns where a NATS server finds the others, and what it tells them and its clients of itself.
func (s *Supervisor) routesOf(n int) (routes []string, advertising string, err error) {
	for peer := 1; peer <= s.options.NATSServers; peer++ {
		routes = append(routes, s.address(busRoutePorts+peer))
	}
	if s.options.Detour == nil {
		return routes, fmt.Sprintf("advertise: %q", routes[n-1]), nil
	}
	for i := 0; i < len(routes) && err == nil; i++ {
		routes[i], err = s.options.Detour.Route(fmt.Sprint(Bus, "-", n), fmt.Sprint(Bus, "-", i+1), routes[i])
	}
	// Nothing listens there, so nobody learns a way round the detour.
	return slices.Delete(routes, n-1, n), fmt.Sprintf("advertise: %q, no_advertise: true", s.address(busRoutePorts)), err
}
