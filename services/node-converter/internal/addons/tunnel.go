package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const (
	tunnelServer    = "yurt-tunnel-server"
	tunnelAgent     = "yurt-tunnel-agent"
	tunnelSettings  = "yurt-tunnel-server-cfg"
	internalService = "x-tunnel-server-internal-svc"

	agentPort = 10262
	httpsPort = 10263
	httpPort  = 10264
)

// tunnelServer runs one server on each node of the control plane, and the rest on other cloud nodes.
func (n Needs) tunnelServer() []addon {
	on, count := n.Tunnel.Server.Enabled, max(n.Tunnel.Servers, n.APIServers, n.ControlPlaneNodes, 1)
	settings := &corev1.ConfigMap{ObjectMeta: named(tunnelSettings), Data: map[string]string{
		"localhost-proxy-ports": "10266, 10267", "http-proxy-ports": "", "https-proxy-ports": "", "dnat-ports-pair": "",
	}}

	var controlPlane []corev1.NodeSelectorTerm
	elsewhere := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: v1alpha1.EdgeWorkerLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{"false"}},
	}}
	for _, label := range yurt.ControlPlaneLabels {
		controlPlane = append(controlPlane, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: label, Operator: corev1.NodeSelectorOpExists},
			{Key: v1alpha1.EdgeWorkerLabel, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"true"}},
		}})
		elsewhere.MatchExpressions = append(elsewhere.MatchExpressions, corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	beside, more := n.serverPod(count, "control-plane", controlPlane...), n.serverPod(count, "cloud", elsewhere)
	beside.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

	return slices.Concat(
		when(on, tunnelRights()...),
		when(on, settings, n.agentService(), service(internalService, port("https", 10250, httpsPort), port("http", 10255, httpPort))),
		when(on && n.Tunnel.Public.IsValid(), n.publicService()),
		when(on, &appsv1.DaemonSet{ObjectMeta: named(tunnelServer), Spec: appsv1.DaemonSetSpec{Selector: selector(beside), Template: beside}}),
		when(on && count > n.ControlPlaneNodes, &appsv1.Deployment{ObjectMeta: named(tunnelServer), Spec: appsv1.DeploymentSpec{
			Replicas: new(count - n.ControlPlaneNodes), Selector: selector(more), Template: more,
			// A further pod would find its ports taken.
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}},
		}}),
	)
}

func (n Needs) serverPod(count int32, place string, nodes ...corev1.NodeSelectorTerm) corev1.PodTemplateSpec {
	pod := n.pod(tunnelServer, n.Tunnel.Server, map[string]string{
		"bind-address": "$(NODE_IP)", "insecure-bind-address": "$(NODE_IP)", "server-count": fmt.Sprint(count), "proxy-strategy": "destHost", "v": "2",
	}, "/var/lib/yurttunnel-server")
	pod.Spec.Affinity = &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: nodes}},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: selector(pod)},
		}},
	}
	pod.Labels["handover.dev/place"], pod.Spec.ServiceAccountName = place, tunnelServer
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}}}
	return pod
}

func (n Needs) tunnelAgent() *appsv1.DaemonSet {
	pod := n.pod(tunnelAgent, n.Tunnel.Agent, map[string]string{"node-name": "$(NODE_NAME)", "node-ip": "$(NODE_IP)", "v": "2"},
		"/etc/kubernetes", "/var/lib/kubelet/pki", "/var/lib/yurttunnel-agent")
	pod.Spec.NodeSelector = map[string]string{v1alpha1.EdgeWorkerLabel: "true"}
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	pod.Spec.AutomountServiceAccountToken = new(false) // It borrows the kubelet's certificate.
	return &appsv1.DaemonSet{ObjectMeta: named(tunnelAgent), Spec: appsv1.DaemonSetSpec{Selector: selector(pod), Template: pod}}
}

func (n Needs) pod(name string, program yurt.Program, flags map[string]string, hostFolders ...string) corev1.PodTemplateSpec {
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	container := corev1.Container{
		Name: name, Image: program.Image, Command: []string{name},
		Env: []corev1.EnvVar{field("NODE_NAME", "spec.nodeName"), field("NODE_IP", "status.hostIP"), field("POD_IP", "status.podIP")},
	}
	maps.Copy(flags, program.Args)
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		if flags[flag] != "" {
			flag += "=" + flags[flag]
		}
		container.Args = append(container.Args, "--"+flag)
	}
	pod := corev1.PodSpec{HostNetwork: true, ImagePullSecrets: n.PullSecrets}
	for _, folder := range hostFolders {
		volume := strings.ReplaceAll(folder[1:], "/", "-")
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: folder})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: folder, Type: new(corev1.HostPathDirectoryOrCreate)},
		}})
	}
	pod.Containers = []corev1.Container{container}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"k8s-app": name}}, Spec: pod}
}

func selector(pod corev1.PodTemplateSpec) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)}
}

// agentService is where the agents look up the servers' address.
func (n Needs) agentService() *corev1.Service {
	s := service("x-tunnel-server-svc", port("https", httpsPort, httpsPort), port("tcp", agentPort, agentPort))
	s.Spec.Type = corev1.ServiceTypeNodePort
	if public := n.Tunnel.Public; public.IsValid() {
		s.Spec.Type, s.Spec.Ports[1].Port = corev1.ServiceTypeClusterIP, int32(public.Port())
		s.Annotations = map[string]string{"x-tunnel-server-external-addr": public.String()}
	}
	return s
}

func (n Needs) publicService() *corev1.Service {
	s := service("x-tunnel-server-svc-nodeport", port("tcp", agentPort, agentPort))
	s.Spec.Type, s.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, int32(n.Tunnel.Public.Port())
	return s
}

func service(name string, ports ...corev1.ServicePort) *corev1.Service {
	s := &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{Selector: map[string]string{"k8s-app": tunnelServer}, Ports: ports}}
	s.Labels = map[string]string{"name": tunnelServer}
	return s
}

func port(name string, from, to int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: from, TargetPort: intstr.FromInt32(to)}
}
