package hostwork

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// Command is the hidden command of the handover binary that runs on nodes.
	Command = "node-host"
	// OrderVariable holds the order, as JSON, in the environment of Container.
	OrderVariable = "HANDOVER_ORDER"
	// Container is the one whose termination message is the report.
	Container = "host"

	program  = "/handover"
	hostRoot = "/host"
	stage    = "/stage"
)

// Pod returns the pod that carries out an order, from Handover's own image.
//
// It succeeds whenever it has a report, whatever the outcome. One that failed
// was cut short, and another with the same order resumes its work. For Convert,
// an init container runs the hub's image, so a pull that fails changes nothing.
func Pod(order Order, image string, pullPolicy corev1.PullPolicy) corev1.PodSpec {
	encoded, _ := json.Marshal(order) // no field can fail
	staged := corev1.VolumeMount{Name: "stage", MountPath: stage}
	// Without propagation, the pod would keep other pods' volumes from being unmounted.
	root := corev1.VolumeMount{Name: "host", MountPath: hostRoot, ReadOnly: order.Action == Inspect, MountPropagation: new(corev1.MountPropagationHostToContainer)}
	pod := corev1.PodSpec{
		NodeName:                     order.Node,
		RestartPolicy:                corev1.RestartPolicyNever,
		HostPID:                      true,
		HostNetwork:                  true,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Volumes: []corev1.Volume{
			{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}},
			{Name: "stage", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
		Containers: []corev1.Container{{
			Name: Container, Image: image, ImagePullPolicy: pullPolicy,
			Command: []string{program, Command, "run", "--root=" + hostRoot, "--hub-program=" + stage + "/yurthub", "--report=" + corev1.TerminationMessagePathDefault},
			// Doubling keeps the kubelet from expanding $(NAME) in a flag's value.
			Env:                    []corev1.EnvVar{{Name: OrderVariable, Value: strings.ReplaceAll(string(encoded), "$", "$$")}},
			VolumeMounts:           []corev1.VolumeMount{root, staged},
			TerminationMessagePath: corev1.TerminationMessagePathDefault,
			SecurityContext:        &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		}},
	}
	if order.Action != Convert {
		return pod
	}
	// The hub's image need have no shell and no cp, so Handover's program does the copying there.
	copying := func(name, image string, pull corev1.PullPolicy, command ...string) corev1.Container {
		return corev1.Container{
			Name: name, Image: image, ImagePullPolicy: pull, Command: command,
			VolumeMounts:             []corev1.VolumeMount{staged},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}
	}
	pod.InitContainers = []corev1.Container{
		copying("stage", image, pullPolicy, program, Command, "copy", "--to="+stage+"/copier"),
		copying("hub", order.Hub.Image, corev1.PullIfNotPresent, stage+"/copier", Command, "copy", "--program=yurthub", "--to="+stage+"/yurthub"),
	}
	return pod
}

// ReportOf returns the report of a pod that has one.
func ReportOf(pod *corev1.Pod) (report Report, found bool, err error) {
	for _, status := range pod.Status.ContainerStatuses {
		if end := status.State.Terminated; status.Name == Container && end != nil && end.ExitCode == 0 {
			report, err = ParseReport(end.Message)
			return report, err == nil, err
		}
	}
	return report, false, nil
}
