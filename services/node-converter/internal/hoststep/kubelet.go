package hoststep

import (
	"context"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// redirectFlags are those that OpenYurt's tools add. Without the empty one the
// kubelet finds no certificate in the new kubeconfig, and bootstraps over it.
var redirectFlags = []string{"--kubeconfig=" + redirectPath, "--bootstrap-kubeconfig="}

// A kubelet is the process that runs now.
type kubelet struct{ hostmachine.Process }

func runningKubelet(ctx context.Context, m hostmachine.Machine) (kubelet, error) {
	unit, err := m.Unit(ctx, kubeletService)
	if err != nil {
		return kubelet{}, err
	}
	process, runs := m.Process(unit.PID)
	if !runs {
		return kubelet{}, fail(hostwork.KubeletNotRunning, "the kubelet is not running; see journalctl -u kubelet")
	}
	return kubelet{process}, nil
}

// flag returns the last value that a flag is given, in either spelling.
func (k kubelet) flag(name string) (value string, given bool) {
	for i, arg := range k.Args {
		if rest, found := strings.CutPrefix(arg, "--"+name+"="); found {
			value, given = rest, true
		} else if arg == "--"+name && i+1 < len(k.Args) {
			value, given = k.Args[i+1], true
		}
	}
	return value, given
}

func (k kubelet) hasRedirectFlags() bool {
	return slices.Equal(k.Args[max(0, len(k.Args)-len(redirectFlags)):], redirectFlags)
}

// follows reports whether the kubelet was started by r's drop-in, or by none of ours if r is nil.
func (k kubelet) follows(r *redirect) bool {
	if r == nil {
		return k.Getenv(redirectStampVariable) == ""
	}
	return k.Getenv(redirectStampVariable) == r.Stamp && k.hasRedirectFlags()
}

// ownKubeconfig is the one that the kubelet would use without our drop-in.
func (k kubelet) ownKubeconfig() string {
	if !k.follows(nil) && k.hasRedirectFlags() {
		k.Args = k.Args[:len(k.Args)-len(redirectFlags)]
	}
	name, _ := k.flag("kubeconfig")
	return name
}

// kubeletSettings are the fields of a KubeletConfiguration that matter here.
type kubeletSettings struct {
	StaticPodPath      string `json:"staticPodPath"`
	HealthzBindAddress string `json:"healthzBindAddress"`
	HealthzPort        int    `json:"healthzPort"`
}

// settings merges the kubelet's sources as it does. With an error, it returns what the others gave.
func (k kubelet) settings(m hostmachine.Machine) (settings kubeletSettings, unread error) {
	settings = kubeletSettings{HealthzBindAddress: m.Loopback.String(), HealthzPort: 10248}
	var sources []string
	if name, _ := k.flag("config"); name != "" {
		sources = append(sources, name)
	}
	if folder, _ := k.flag("config-dir"); folder != "" {
		var fragments []string
		fragments, unread = m.List(folder)
		sources = append(sources, slices.DeleteFunc(fragments, func(name string) bool { return path.Ext(name) != ".conf" })...)
	}
	for _, name := range sources {
		content, err := m.Read(name)
		if err == nil {
			err = yaml.Unmarshal(content, &settings)
		}
		if err != nil {
			unread = fmt.Errorf("reading %s: %w", name, err)
		}
		if settings.StaticPodPath != "" && !path.IsAbs(settings.StaticPodPath) {
			settings.StaticPodPath = path.Join(path.Dir(name), settings.StaticPodPath)
		}
	}
	if value, given := k.flag("pod-manifest-path"); given {
		settings.StaticPodPath = value
	}
	if value, given := k.flag("healthz-bind-address"); given {
		settings.HealthzBindAddress = value
	}
	if value, given := k.flag("healthz-port"); given {
		settings.HealthzPort, _ = strconv.Atoi(value)
	}
	return settings, unread
}

// healthzURL is empty if the kubelet serves none.
func (s kubeletSettings) healthzURL(loopback string) string {
	if s.HealthzPort <= 0 {
		return ""
	}
	return "http://" + dialable(s.HealthzBindAddress, strconv.Itoa(s.HealthzPort), loopback) + "/healthz"
}

// dialable returns where to connect to a listener.
func dialable(host, port, loopback string) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = loopback
	}
	return net.JoinHostPort(host, port)
}
