package localnodes

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/test/internal/wait"
)

const maxDatagram = 64 << 10

// leadHostPorts leads each of the pod's host ports from its node's address to its own, until ctx ends.
func (p *pod) leadHostPorts(ctx context.Context) {
	var relays sync.WaitGroup
	defer relays.Wait()
	for _, container := range p.spec.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort == 0 {
				continue
			}
			from := netip.AddrPortFrom(p.nodes.hosts[p.spec.Spec.NodeName], uint16(port.HostPort)).String()
			to := netip.AddrPortFrom(p.address, uint16(port.ContainerPort)).String()
			relay := relayTCP
			if port.Protocol == corev1.ProtocolUDP {
				relay = relayUDP
			}
			relays.Go(func() {
				// A pod that was deleted by force may hold the port a moment longer.
				for reported := false; ctx.Err() == nil; reported = true {
					if err := relay(ctx, from, to); !reported && ctx.Err() == nil {
						p.nodes.Log.Warn().Err(err).Str("pod", p.spec.Namespace+"/"+p.spec.Name).Msg("cannot serve a host port")
					}
					wait.Sleep(ctx, retryPause)
				}
			})
		}
	}
}

func relayTCP(ctx context.Context, from, to string) error {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		caller, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer caller.Close()
			container, err := net.Dial("tcp", to)
			if err != nil {
				return
			}
			defer container.Close()
			go func() {
				_, _ = io.Copy(container, caller)
				_ = container.(*net.TCPConn).CloseWrite()
			}()
			_, _ = io.Copy(caller, container)
		}()
	}
}

// relayUDP gives each caller a socket of its own, by which the container's answers find their way back.
func relayUDP(ctx context.Context, from, to string) error {
	outside, err := net.ListenPacket("udp", from)
	if err != nil {
		return err
	}
	defer outside.Close()
	defer context.AfterFunc(ctx, func() { outside.Close() })()

	target := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(to))
	sockets := map[string]net.PacketConn{}
	for datagram := make([]byte, maxDatagram); ; {
		size, caller, err := outside.ReadFrom(datagram)
		if err != nil {
			return err
		}
		inside := sockets[caller.String()]
		if inside == nil {
			if inside, err = net.ListenPacket("udp", "127.0.0.1:0"); err != nil {
				return err
			}
			defer inside.Close()
			sockets[caller.String()] = inside
			go func() {
				for answer := make([]byte, maxDatagram); ; {
					size, _, err := inside.ReadFrom(answer)
					if err != nil {
						return
					}
					_, _ = outside.WriteTo(answer[:size], caller) // UDP may lose it.
				}
			}()
		}
		_, _ = inside.WriteTo(datagram[:size], target)
	}
}
