package hoststep

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/handover-dev/handover/services/node-converter/internal/hostmachine"
	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// A layout is how systemd would start the kubelet without our drop-in.
type layout struct {
	name string
	// command is ExecStart as written, so that repeating it keeps later edits of the environment files working.
	command string
}

const supported = "Handover converts nodes that were set up by kubeadm, kind or minikube"

// findLayout reads the files that systemd itself names, wherever they are.
func findLayout(ctx context.Context, m hostmachine.Machine, kubeadmConfPath string) (layout, error) {
	if !m.Exists("/run/systemd/system") {
		return layout{}, fail(hostwork.UnsupportedLayout, "the node does not run systemd; %s", supported)
	}
	unit, err := m.Unit(ctx, kubeletService)
	if err != nil {
		return layout{}, err
	}
	if !unit.Loaded {
		return layout{}, fail(hostwork.UnsupportedLayout, "the node has no %s; %s", kubeletService, supported)
	}
	var files []file
	for _, name := range unit.Files {
		content, err := m.Read(name)
		if name == dropInPath || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return layout{}, err
		}
		files = append(files, file{Path: name, Content: string(content)})
	}
	return recognise(files, kubeadmConfPath)
}

func recognise(files []file, kubeadmConfPath string) (layout, error) {
	var l layout
	var kubeadm, kind, rpm bool
	for _, f := range files {
		name := path.Base(f.Path)
		kubeadm = kubeadm || name == "10-kubeadm.conf" || f.Path == kubeadmConfPath
		kind = kind || name == "11-kind.conf"
		rpm = rpm || slices.Contains(serviceSettings(f.Content, "EnvironmentFile"), "-/etc/sysconfig/kubelet")
		for _, command := range serviceSettings(f.Content, "ExecStart") {
			if path.Ext(name) == ".conf" && name > path.Base(dropInPath) {
				return layout{}, fail(hostwork.UnsupportedLayout, "%s sets the kubelet's command and would override Handover's drop-in; give it a name before %s", f.Path, path.Base(dropInPath))
			}
			l.command = command
		}
	}
	program, _, _ := strings.Cut(l.command, " ")
	switch {
	case !kubeadm:
		return layout{}, fail(hostwork.UnsupportedLayout, "%s has no drop-in 10-kubeadm.conf; %s. If it has another name, set kubeadmConfPath", kubeletService, supported)
	case path.Base(program) != "kubelet":
		return layout{}, fail(hostwork.UnsupportedLayout, "%s starts %q and not the kubelet itself; %s", kubeletService, program, supported)
	case within(program, "/var/lib/minikube"):
		l.name = "minikube"
	case !strings.Contains(l.command, "$KUBELET_KUBEADM_ARGS"):
		return layout{}, fail(hostwork.UnsupportedLayout, "the kubelet's command does not use $KUBELET_KUBEADM_ARGS; %s", supported)
	case kind:
		l.name = "kind"
	case rpm:
		l.name = "kubeadm-rpm"
	default:
		l.name = "kubeadm-deb"
	}
	return l, nil
}

// serviceSettings returns each value that a unit file gives a key of its [Service] section.
func serviceSettings(unit, key string) (values []string) {
	var section, begun string
	for line := range strings.Lines(unit + "\n\n") {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if start, continues := strings.CutSuffix(line, `\`); continues {
			begun += start + " "
			continue
		}
		line, begun = begun+line, ""
		if strings.HasPrefix(line, "[") {
			section = line
		} else if name, value, _ := strings.Cut(line, "="); section == "[Service]" && strings.TrimSpace(name) == key {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}
