// Package hostfolder makes a folder stand in for the host of a sandbox node, as
// far as converting it to OpenYurt needs: kubeadm's files, a systemd that runs
// units as local processes, a /proc that lists them, and a kubelet that follows
// its kubeconfig and runs static pods. That kubelet has no part in running the node's other pods.
package hostfolder

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/handover-dev/handover/test/internal/controlplane"
	"github.com/handover-dev/handover/test/internal/pki"
	"github.com/handover-dev/handover/test/internal/process"
)

const (
	// AddressVariable tells the host step that its node is a folder, and which loopback address is the node's.
	AddressVariable = "HANDOVER_STAND_IN_NODE"
	// RootVariable tells the stand-in hub where the node's files are.
	RootVariable = "HANDOVER_STAND_IN_ROOT"
)

//go:embed host.txtar
var layout string

// Root returns the folder that is a node's /, in the sandbox in dir.
func Root(dir, node string) string { return filepath.Join(dir, "nodes", node) }

// Options describe a host.
type Options struct {
	// Owner runs the units. Each logs to nodes/<Node>/<unit>.
	Owner   process.Owner
	Node    string
	Address netip.Addr
	// Path is where the commands of static pods are looked up.
	Path            string
	WriteKubeconfig func(path string, id pki.Identity) error
}

type host struct {
	Options
	life    context.Context
	running sync.WaitGroup
	// Most sandboxes convert no node, so none looks for static pods before its systemd is first called.
	watchStaticPods sync.Once

	// Only the goroutine that answers systemctl uses these.
	loaded  map[string]unit
	started map[string]*service
}

// Start lays out the folder and starts its kubelet. Everything stops with life, and wait returns when it has.
func Start(life context.Context, options Options) (wait func(), err error) {
	h := &host{Options: options, life: life, started: map[string]*service{}}
	if err := errors.Join(h.layOut(), h.writeCredentials()); err != nil {
		return nil, err
	}
	h.reload()
	if err := h.restart(kubeletService); err != nil {
		return nil, err
	}
	return h.running.Wait, h.serveSystemctl()
}

// path returns where a path of the node is.
func (h *host) path(name string) string {
	return filepath.Join(Root(h.Owner.Dir, h.Node), path.Clean("/"+name))
}

func (h *host) write(name string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(h.path(name)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(h.path(name), content, mode)
}

func (h *host) layOut() error {
	var rendered bytes.Buffer
	if err := template.Must(template.New("host").Parse(layout)).Execute(&rendered, h.Options); err != nil {
		return err
	}
	for _, file := range txtar.Parse(rendered.Bytes()).Files {
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(file.Name, "/usr/bin/") {
			mode = 0o755
		}
		if err := h.write(file.Name, file.Data, mode); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) writeCredentials() error {
	kubeconfig, id := h.path("/etc/kubernetes/kubelet.conf"), controlplane.NodeIdentity(h.Node)
	if err := h.WriteKubeconfig(kubeconfig, id); err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	cluster, user := config.Clusters[config.Contexts[config.CurrentContext].Cluster], config.AuthInfos[id.User]
	return errors.Join(
		h.write("/etc/kubernetes/pki/ca.crt", cluster.CertificateAuthorityData, 0o644),
		h.write("/var/lib/kubelet/pki/kubelet-client-current.pem", slices.Concat(user.ClientCertificateData, user.ClientKeyData), 0o600))
}

// list shows a process in the node's /proc, until unlist.
func (h *host) list(pid int, args, env []string) (unlist func()) {
	folder := fmt.Sprint("/proc/", pid)
	// A failure shows as a process that does not run. The command line comes last, as it is the sign of one that does.
	_ = h.write(folder+"/comm", []byte(path.Base(args[0])+"\n"), 0o644)
	_ = h.write(folder+"/environ", []byte(strings.Join(env, "\x00")), 0o644)
	_ = h.write(folder+"/cmdline", []byte(strings.Join(args, "\x00")), 0o644)
	return func() { os.RemoveAll(h.path(folder)) }
}
