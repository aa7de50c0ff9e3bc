package hoststep

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

const notice = "# Written by Handover, which removes it when the node is reverted. An edit counts as drift.\n"

// hubFlags returns the flags that this release of the hub knows and needs, by name.
func hubFlags(order hostwork.Order, found findings) map[string]string {
	h, extra := order.Hub, order.Hub.Extra()
	flags := map[string]string{"v": "2", "server-addr": found.server, "node-name": order.Node, "working-mode": string(h.Role), "bind-address": found.loopback}
	flags["nodepool-name"] = cmp.Or(h.Pool, "default")
	if h.Since(0) {
		flags["bind-proxy-address"] = found.loopback
		flags["enable-node-pool"] = "false" // or it is never ready without yurt-manager's CRDs
	}
	if h.Since(3) {
		flags["namespace"] = metav1.NamespaceSystem
	}
	if h.Since(4) && extra["bootstrap-file"] == "" {
		flags["bootstrap-mode"] = "kubeletcertificate"
	}
	if h.Since(7) && found.nodeIP != "" {
		flags["node-ip"] = found.nodeIP
	}
	maps.Copy(flags, extra)
	return flags
}

func planHub(order hostwork.Order, found findings) (*hub, error) {
	flags := hubFlags(order, found)
	var args []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if flags[name] == "" {
			args = append(args, "--"+name)
		} else {
			args = append(args, "--"+name+"="+flags[name])
		}
	}
	address := func(host, portFlag, defaultPort string) string {
		return dialable(host, cmp.Or(flags[portFlag], defaultPort), found.loopback)
	}
	proxyHost := cmp.Or(flags["bind-proxy-address"], flags["bind-address"])
	server, proxy := address(flags["bind-address"], "serve-port", "10267"), address(proxyHost, "proxy-port", "10261")
	h := &hub{
		Launcher: order.Hub.Launcher(),
		ReadyURL: "http://" + server + "/v1/healthz", MetricsURL: "http://" + server + "/metrics", ProxyURL: "http://" + proxy,
		Listeners: []string{server, proxy, address(proxyHost, "proxy-secure-port", "10268")},
		Folders:   []string{path.Clean(cmp.Or(flags["root-dir"], hubStateFolder)), path.Clean(cmp.Or(flags["disk-cache-path"], hubCacheFolder)), redirectFolder},
	}
	for _, folder := range h.Folders {
		if !path.IsAbs(folder) || folder == "/" {
			return nil, fail(hostwork.InvalidOrder, "extraArgs give the hub the folder %q; it needs an absolute path of its own", folder)
		}
	}
	if order.Hub.Since(3) {
		h.ReadyURL = "http://" + server + "/v1/readyz"
	}
	if found.authority != "" {
		h.Files = append(h.Files, file{Path: authorityPath, Content: found.authority})
	}

	if h.Launcher == hostwork.HostService {
		h.Listeners = append(h.Listeners, address(flags["node-ip"], "multiplexer-port", "10269"))
		// Named by its content, so that an upgrade leaves the old one to go back to.
		h.Program = &program{Path: fmt.Sprintf("%s/yurthub-%.12s", programFolder, found.hubSHA256), SHA256: found.hubSHA256}
		h.Stamp = string(h.Launcher) + "-" + stamp(append(args, h.Program.Path)...)
		h.Files = append(h.Files, service(hubService, hubUnit(h, args))...)
		return h, nil
	}
	if found.staticPods == "" {
		return nil, fail(hostwork.UnsupportedLayout, "the kubelet runs no static pods; set its staticPodPath, or use yurthub 1.7 or later, which runs as a service")
	}
	h.Stamp = string(h.Launcher) + "-" + stamp(append(args, order.Hub.Image)...)
	manifest, err := yaml.Marshal(staticPod(h, order.Hub.Image, args, server))
	h.Files = append(h.Files, file{Path: path.Join(found.staticPods, hubPod+".yaml"), Content: notice + string(manifest)})
	return h, err
}

func stamp(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// service returns a unit's file and the link that starts it at boot.
func service(name, content string) []file {
	unit := path.Join(unitFolder, name)
	return []file{{Path: unit, Content: content}, {Path: path.Join(bootFolder, name), Link: unit}}
}

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$")

func hubUnit(h *hub, args []string) string {
	command := h.Program.Path
	for _, arg := range args {
		command += ` "` + unitEscapes.Replace(arg) + `"`
	}
	return notice + `[Unit]
Description=OpenYurt's hub, through which the kubelet reaches the API server
After=network.target
Before=` + kubeletService + `
StartLimitIntervalSec=0

[Service]
Environment=` + hubStampVariable + "=" + h.Stamp + `
ExecStart=` + command + `
Restart=always
RestartSec=2
# While it waits for its certificate, the hub ignores SIGTERM.
TimeoutStopSec=10

[Install]
WantedBy=multi-user.target
`
}

func staticPod(h *hub, image string, args []string, server string) corev1.Pod {
	colon := strings.LastIndexByte(server, ':')
	container := corev1.Container{
		Name: hubPod, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"yurthub"},
		Env: []corev1.EnvVar{{Name: hubStampVariable, Value: h.Stamp}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("150m"), corev1.ResourceMemory: resource.MustParse("150Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("300Mi")},
		},
		LivenessProbe: &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
				Host: strings.Trim(server[:colon], "[]"), Port: intstr.Parse(server[colon+1:]), Path: "/v1/healthz",
			}},
			InitialDelaySeconds: 300, PeriodSeconds: 5, FailureThreshold: 3,
		},
		SecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}}},
	}
	for _, arg := range args {
		container.Args = append(container.Args, strings.ReplaceAll(arg, "$", "$$"))
	}
	var volumes []corev1.Volume
	mount := func(name, folder string, readOnly bool) {
		source := &corev1.HostPathVolumeSource{Path: folder, Type: new(corev1.HostPathDirectoryOrCreate)}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: source}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: folder, ReadOnly: readOnly})
	}
	mount("kubernetes", path.Dir(kubeconfigPath), false)
	mount("kubelet-pki", path.Dir(certificatePath), true)
	mount("state", h.Folders[0], false)
	if cache := h.Folders[1]; !within(cache, path.Dir(kubeconfigPath)) {
		mount("cache", cache, false)
	}
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: hubPod, Namespace: metav1.NamespaceSystem, Labels: map[string]string{"k8s-app": hubPod}},
		Spec: corev1.PodSpec{
			HostNetwork: true, PriorityClassName: "system-node-critical", Priority: new(int32(2000001000)),
			TerminationGracePeriodSeconds: new(int64(10)),
			Containers:                    []corev1.Container{container}, Volumes: volumes,
		},
	}
}

func planRedirect(command, proxyURL, revision string) *redirect {
	r := &redirect{Stamp: stamp(command, proxyURL, revision), Command: command}
	r.Kubeconfig = file{Path: redirectPath, Content: notice + `apiVersion: v1
kind: Config
clusters:
- name: default-cluster
  cluster:
    server: ` + proxyURL + `
contexts:
- name: default-context
  context:
    cluster: default-cluster
    namespace: default
    user: default-auth
current-context: default-context
`}
	r.DropIn = file{Path: dropInPath, Content: notice + `[Service]
Environment=` + redirectStampVariable + "=" + r.Stamp + `
ExecStart=
ExecStart=` + command + " " + strings.Join(redirectFlags, " ") + "\n"}
	return r
}
