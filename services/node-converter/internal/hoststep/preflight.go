package hoststep

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// findings are what a conversion needs to know of a node.
type findings struct {
	layout     layout
	loopback   string
	nodeIP     string // only if the kubelet is given one
	server     string
	staticPods string
	// authority is set if the hub would not find it where it looks, as on minikube.
	authority string
	hubSHA256 string
}

// preflight returns the setup that an order asks for, or why the node refuses. It writes nothing.
func (s *step) preflight(ctx context.Context, order hostwork.Order) (setup, error) {
	current := s.journal.Current
	if order.Action != hostwork.Convert {
		var target setup
		if order.Action == hostwork.Bypass {
			target.Revision, target.Hub = current.Revision, current.Hub
		}
		if current.Redirect == nil {
			return target, nil
		}
		// The hub may be all that keeps this node in the cluster.
		direct, err := readAccess(s.machine)
		if err == nil {
			_, err = direct.check(ctx, s.machine, order.Node)
		}
		return target, err
	}

	found, err := s.survey(ctx, order)
	if err != nil {
		return setup{}, err
	}
	target := setup{Revision: order.Revision}
	if target.Hub, err = planHub(order, found); err != nil {
		return setup{}, err
	}
	// A new stamp restarts the kubelet. It needs that only if it could have read something else.
	target.Redirect = planRedirect(found.layout.command, target.Hub.ProxyURL, order.Revision)
	if old := current.Redirect; old != nil && old.Command == target.Redirect.Command && old.Kubeconfig == target.Redirect.Kubeconfig && s.holds(old.Kubeconfig) {
		target.Redirect = old
	}
	s.journal.Layout, s.journal.KubeadmConfPath = found.layout.name, order.KubeadmConfPath
	return target, s.checkNoOtherHub(ctx, target.Hub, found)
}

func (s *step) survey(ctx context.Context, order hostwork.Order) (found findings, err error) {
	m := s.machine
	found.loopback = m.Loopback.String()
	if found.layout, err = findLayout(ctx, m, order.KubeadmConfPath); err != nil {
		return found, err
	}
	running, err := runningKubelet(ctx, m)
	if err != nil {
		return found, err
	}
	switch own := running.ownKubeconfig(); own {
	case kubeconfigPath:
	case redirectPath:
		return found, fail(hostwork.ForeignHub, "another tool has pointed the kubelet at %s; revert the node with that tool first", redirectPath)
	default:
		return found, fail(hostwork.UnsupportedLayout, "the kubelet's kubeconfig is %q, and yurthub reads only %s", own, kubeconfigPath)
	}
	addresses, _ := running.flag("node-ip")
	if first, _, _ := strings.Cut(addresses, ","); first != "0.0.0.0" && first != "::" {
		found.nodeIP = first
	}
	settings, unread := running.settings(m)
	if found.staticPods = settings.StaticPodPath; found.staticPods == "" && unread != nil {
		found.staticPods = order.PodManifestsPath
	}

	direct, err := readAccess(m)
	if err != nil {
		return found, err
	}
	if !m.Exists(certificatePath) {
		return found, fail(hostwork.BadCredentials, "yurthub borrows %s, which is missing; set rotateCertificates in the kubelet's configuration", certificatePath)
	}
	ready, err := direct.check(ctx, m, order.Node)
	if err != nil {
		return found, err
	}
	if !ready && s.journal.Current.Hub == nil { // a converted node may be waiting for this very repair
		return found, fail(hostwork.KubeletNotRunning, "the node is not Ready, so it could not be told from one that a conversion broke")
	}
	found.server = direct.server
	if !m.Exists(authorityPath) || slices.Contains(s.journal.Claims.Files, authorityPath) {
		found.authority = string(direct.authority)
	}
	if order.Hub.Launcher() == hostwork.HostService {
		if found.hubSHA256, err = digest(os.Open(s.hubProgram)); err != nil {
			return found, fmt.Errorf("reading the hub's program: %w", err)
		}
	}
	return found, nil
}

func (s *step) checkNoOtherHub(ctx context.Context, planned *hub, found findings) error {
	foreign := func(name string) bool {
		return s.machine.Exists(name) && !slices.Contains(s.journal.Claims.Files, name)
	}
	unit, err := s.machine.Unit(ctx, hubService)
	if err != nil {
		return err
	}
	suspects := unit.Files[:min(1, len(unit.Files))]
	if found.staticPods != "" {
		suspects = append(suspects, path.Join(found.staticPods, "yurt-hub.yaml"), path.Join(found.staticPods, "yurthub.yaml"))
	}
	if i := slices.IndexFunc(suspects, foreign); i >= 0 {
		return fail(hostwork.ForeignHub, "%s runs a hub that is not Handover's; revert the node with the tool that made it", suspects[i])
	}
	ours, err := s.hubProcesses()
	if err != nil || len(ours) > 0 {
		return err
	}
	for _, address := range planned.Listeners {
		if s.machine.Listens(ctx, address) {
			return fail(hostwork.PortInUse, "something listens on %s, which the hub needs; stop it, or give the hub another port in extraArgs", address)
		}
	}
	return nil
}

// digest takes what opening a file returns.
func digest(file *os.File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
