package yurt

import (
	"cmp"
	"net/netip"
)

const defaultPublicPort = 32502

// Tunnel is spec.yurtTunnel.
type Tunnel struct {
	Server, Agent Program
	// Servers is the number that was asked for, before it is raised.
	Servers int32
	// Public is valid if the servers have a public address.
	Public netip.AddrPort
}

func (r *resolver) tunnel() Tunnel {
	flat, server := r.spec.YurtTunnel.TunnelServer, r.spec.YurtTunnel.Server
	forAgent := flat.Component
	forAgent.ExtraArgs = nil // An agent would stop at a server's flags.
	t := Tunnel{
		Server:  r.program("yurtTunnel.server", "yurt-tunnel-server", flat.Component, server.Component),
		Agent:   r.program("yurtTunnel.agent", "yurt-tunnel-agent", forAgent, r.spec.YurtTunnel.Agent),
		Servers: cmp.Or(server.ServerCount, flat.ServerCount),
	}
	if t.Servers < 0 {
		r.failf("yurtTunnel: serverCount is %d: use 0 or more", t.Servers)
	}
	if public := cmp.Or(server.PublicIP, flat.PublicIP); public != "" {
		ip, err := netip.ParseAddr(public)
		if err != nil {
			r.failf("yurtTunnel: publicIP is %.60q, which is no IP address", public)
		}
		port := cmp.Or(server.PublicPort, flat.PublicPort, defaultPublicPort)
		if port < 1 || port > 65535 {
			r.failf("yurtTunnel: publicPort is %d: use a port in the cluster's NodePort range", port)
		}
		t.Public = netip.AddrPortFrom(ip, uint16(port))
	}
	return t
}
