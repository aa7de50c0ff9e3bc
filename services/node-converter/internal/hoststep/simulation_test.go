package hoststep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// A simulation is what runs on a node. Its hub has two flags of its own: it
// exits on --unknown, and with --drops-kubelet it seems well but serves no kubelet.
type simulation struct {
	units               map[string][]file // as of the last daemon-reload
	kubelet, hub, guard *process
	hubWanted           bool // by systemd
	lastPID             int

	kubeletStarts, hubStarts int
	logs                     map[string]string

	apiDown, unapproved, notReady, noExec bool
	kubeletDies                           func(args []string) bool
	squatter                              string // an address that something else listens on
}

type process struct {
	pid       int
	args, env []string
	manifest  string // if it is a static pod
}

func (p *process) has(arg string) bool { return p != nil && slices.Contains(p.args, arg) }

func (p *process) last(flag string) (value string) {
	for _, arg := range p.args {
		if rest, found := strings.CutPrefix(arg, flag+"="); found {
			value = rest
		}
	}
	return value
}

func (s *simulation) kubeletUsesHub() bool {
	return s.kubelet != nil && s.kubelet.last("--kubeconfig") == redirectPath
}

func (n *node) start(args, env []string) *process {
	n.lastPID++
	folder := fmt.Sprint("/proc/", n.lastPID)
	n.write(folder+"/comm", path.Base(args[0]))
	n.write(folder+"/cmdline", strings.Join(args, "\x00"))
	n.write(folder+"/environ", strings.Join(env, "\x00"))
	return &process{pid: n.lastPID, args: args, env: env}
}

func (n *node) end(p **process) {
	if *p != nil {
		n.remove(fmt.Sprint("/proc/", (*p).pid))
		*p = nil
	}
}

// boot is also a power cut.
func (n *node) boot() {
	n.set(func(s *simulation) {
		n.end(&s.kubelet)
		n.end(&s.hub)
		n.end(&s.guard)
		s.hubWanted, s.logs = false, map[string]string{}
		n.reload()
		enabled, _ := n.machine.List(bootFolder)
		for _, link := range append(enabled, kubeletService) {
			_ = n.restart(path.Base(link)) // systemd skips what it cannot find
		}
	})
}

func (n *node) reload() {
	n.units = map[string][]file{}
	for _, service := range []string{kubeletService, hubService, guardService} {
		for _, pattern := range []string{service, service + ".d/[^.]*.conf"} {
			byName := map[string]string{}
			for _, folder := range []string{"/usr/lib/systemd/system/", "/etc/systemd/system/"} {
				matches, _ := filepath.Glob(n.root + folder + pattern)
				for _, match := range matches {
					byName[path.Base(match)] = strings.TrimPrefix(match, n.root)
				}
			}
			for _, name := range slices.Sorted(maps.Keys(byName)) {
				n.units[service] = append(n.units[service], file{Path: byName[name], Content: n.read(byName[name])})
			}
		}
	}
}

var setting = regexp.MustCompile(`(?m)^(ExecStart|Environment|EnvironmentFile)=-?(.*)$`)

func (n *node) command(service string) (args, env []string) {
	var command string
	variables := map[string]string{}
	for _, f := range n.units[service] {
		for _, match := range setting.FindAllStringSubmatch(strings.ReplaceAll(f.Content, "\\\n", " "), -1) {
			key, value := match[1], match[2]
			if key == "ExecStart" {
				command = value
				continue
			}
			if key == "EnvironmentFile" {
				value = strings.TrimSpace(n.read(value))
			}
			assignment := strings.ReplaceAll(value, `"`, "")
			name, value, _ := strings.Cut(assignment, "=")
			variables[name], env = value, append(env, assignment)
		}
	}
	return strings.Fields(os.Expand(strings.ReplaceAll(command, `"`, ""), func(name string) string { return variables[name] })), env
}

func (n *node) restart(service string) error {
	args, env := n.command(service)
	if len(args) == 0 {
		return errors.New("unit not found")
	}
	switch service {
	case kubeletService:
		n.end(&n.kubelet)
		n.kubeletStarts++
		if n.kubeletDies != nil && n.kubeletDies(args) {
			n.logs[service] = "E0101 00:00:00.000000       7 run.go:72] failed to run Kubelet"
		} else {
			n.kubelet = n.start(args, env)
		}
	case hubService:
		if n.hub != nil && n.hub.manifest != "" {
			assert.Fail(n.t, "the service was started while the static pod held the ports")
		}
		n.end(&n.hub)
		n.hubWanted = true
		if n.machine.Exists(args[0]) {
			n.logs[service] = n.startHub(args, env)
		}
	case guardService:
		n.end(&n.guard)
		if n.machine.Exists(args[0]) && !n.noExec {
			n.guard = n.start(args, env)
		}
	}
	return nil
}

func (n *node) startHub(args, env []string) (log string) {
	n.hubStarts++
	if slices.Contains(args, "--unknown") {
		return "Error: unknown flag: --unknown\nUsage:\n  yurthub [flags]\n"
	}
	if strings.Contains(n.read(hubStateFolder+"/pki/ca.crt"), "another cluster") {
		return "Error: certificate signed by unknown authority\n"
	}
	n.hub = n.start(args, env)
	n.write(path.Join(hubFolder(n.hub, "--root-dir", hubStateFolder), "pki/server.pem"), "a key")
	n.write(path.Join(hubFolder(n.hub, "--disk-cache-path", hubCacheFolder), "kubelet/pods"), "cached")
	return ""
}

func hubFolder(hub *process, flag, otherwise string) string {
	if folder := hub.last(flag); folder != "" {
		return folder
	}
	return otherwise
}

// live restarts a hub that has exited, and follows the static pods' folder.
func (n *node) live(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(300*time.Millisecond + time.Microsecond): // never at the same instant as the step
		}
		n.set(func(s *simulation) {
			if s.hubWanted && s.hub == nil {
				_ = n.restart(hubService)
			}
			if s.kubelet != nil {
				n.syncStaticPod()
			}
		})
	}
}

func (n *node) syncStaticPod() {
	manifest := n.read("/etc/kubernetes/manifests/yurt-hub.yaml")
	if n.hub != nil {
		if n.hub.manifest != "" && n.hub.manifest != manifest {
			n.end(&n.hub)
		}
		return
	}
	var pod corev1.Pod
	if yaml.Unmarshal([]byte(manifest), &pod) != nil || len(pod.Spec.Containers) == 0 {
		return
	}
	c := pod.Spec.Containers[0]
	log := n.startHub(append(c.Command, c.Args...), []string{c.Env[0].Name + "=" + c.Env[0].Value})
	if n.hub != nil {
		n.hub.manifest = manifest
	}
	n.write(fmt.Sprintf("/var/log/pods/kube-system_yurt-hub-node-1_uid/yurt-hub/%04d.log", n.hubStarts), "2000-01-01T00:00:00Z stderr F "+log)
}

func (n *node) run(_ context.Context, program string, args ...string) (output string, err error) {
	n.set(func(s *simulation) {
		switch {
		case program == "journalctl":
			output = s.logs[strings.TrimPrefix(args[0], "--unit=")]
		case args[0] == "show":
			output = n.show(args[1])
		case args[0] == "daemon-reload":
			n.reload()
		case args[0] == "restart":
			err = n.restart(args[1])
		case args[0] == "stop" && args[1] == hubService:
			s.hubWanted = false
			n.end(&s.hub)
		case args[0] == "stop" && args[1] == guardService:
			n.end(&s.guard)
		}
	})
	if args[0] == "daemon-reload" || args[0] == "restart" || args[0] == "stop" {
		n.wrote()
	}
	return output, err
}

func (n *node) show(service string) string {
	load, active, pid, paths := "not-found", "inactive", 0, []string{""}
	for i, f := range n.units[service] {
		load, paths = "loaded", append(paths[:i], f.Path)
	}
	if p := map[string]*process{kubeletService: n.kubelet, hubService: n.hub, guardService: n.guard}[service]; p != nil && p.manifest == "" {
		active, pid = "active", p.pid
	} else if service == hubService && n.hubWanted {
		active = "activating"
	}
	return fmt.Sprintf("LoadState=%s\nActiveState=%s\nMainPID=%d\nNRestarts=%d\nFragmentPath=%s\nDropInPaths=%s\n",
		load, active, pid, n.hubStarts, paths[0], strings.Join(paths[1:], " "))
}
