package pool

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pods"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// ObservePod takes a pod's fact, or nil if there is none. That removes no server: see [Pool.Forget].
func (p *Pool) ObservePod(name string, fact *corev1.Pod) {
	s := p.servers[name]
	if s != nil && fact != nil && !s.is(string(fact.UID)) {
		p.remove(s)
		s = nil
	}
	if s == nil {
		if fact == nil {
			return
		}
		s = p.add(Presume(pods.Recorded(fact)), events.CausePresumed)
	}
	p.unfile(s)
	s.pod = fact
	p.file(s)
	p.follow(s)
}

// Forget removes a server whose pod a live read did not find, unless the server has got another pod since.
func (p *Pool) Forget(name, uid string) {
	if s := p.servers[name]; s != nil && s.UID == uid {
		p.remove(s)
	}
}

// follow brings a server's record up to what its pod and its node show.
func (p *Pool) follow(s *server) {
	if s.pod == nil || s.State.Ended() {
		return
	}
	p.locate(s)
	if marked := pods.Allocations(s.pod); s.Presumed && marked > s.Allocations {
		p.change(s, events.CausePresumed, func(g *events.GameServer) { g.Allocations = marked })
	}
	if ending := pods.Ending(s.pod); ending != "" {
		p.setState(s, events.CauseObserved, ending)
	} else if s.State == events.ServerStarting && !pods.HasSidecar(s.pod) && pods.IsReady(s.pod) {
		p.setState(s, events.CauseObserved, events.ServerReady)
	}
	p.forewarn(s)
}

// forewarn tells a game that has a session, by an annotation that its SDK shows, whether its node is being retired.
func (p *Pool) forewarn(s *server) {
	if s.node == nil || s.node.fact == nil {
		return
	}
	retiring := kube.IsRetiring(s.node.fact)
	if told := s.Annotations[v1alpha1.RetiringAnnotation] == "true"; told == retiring || retiring && !s.State.Held() {
		return
	}
	p.change(s, events.CauseRetiring, func(g *events.GameServer) {
		g.Annotations = map[string]string{}
		maps.Copy(g.Annotations, s.Annotations)
		g.Annotations[v1alpha1.RetiringAnnotation] = strconv.FormatBool(retiring)
	})
}

// locate only ever adds to what is known, as this replica's facts may be behind those of an earlier owner.
func (p *Pool) locate(s *server) {
	nodeName, ways := s.Node, s.Addresses
	if s.pod.Spec.NodeName != "" {
		nodeName = s.pod.Spec.NodeName
		if n := p.node(nodeName); n.fact != nil && (len(ways) == 0 || s.pod.Status.PodIP != "") {
			ways = addresses(n.fact, s.pod.Status.PodIP)
		}
	}
	if s.UID != "" && nodeName == s.Node && slices.Equal(ways, s.Addresses) {
		return
	}
	p.change(s, events.CauseObserved, func(g *events.GameServer) {
		g.UID, g.Node, g.Addresses = string(s.pod.UID), nodeName, ways
		if len(ways) > 0 {
			g.Address = ways[0].Address
		}
	})
}

// is reports whether the pod with this UID is the server's. Names are random, so until a UID is known the name is enough.
func (s *server) is(uid string) bool { return s.UID == "" || s.UID == uid }

// mayBeOffered reports whether a request may be given the server. Unknown means no.
func (s *server) mayBeOffered() bool {
	return (s.State == events.ServerReady || s.State == events.ServerAllocated) && !s.Presumed && !s.Unvouched &&
		s.Address != "" && s.pod != nil && s.node != nil && s.node.open && !s.stranded
}

// isStranded reports whether the server is known to be out of players' reach.
func (s *server) isStranded() bool {
	if s.node != nil && s.node.fact != nil && !s.node.open {
		return true
	}
	return s.pod != nil && s.State != events.ServerStarting && !pods.HasSidecar(s.pod) && !pods.IsReady(s.pod)
}
