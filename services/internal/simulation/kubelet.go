package simulation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
)

const (
	nodeCount = 4

	claimPrefix         = "data-"
	protectionFinalizer = "kubernetes.io/pvc-protection"
	// stoppingFinalizer stands for a pod's grace period.
	stoppingFinalizer = "simulation/stopping"
)

// runKubernetes is one round of all its controllers, the scheduler and the kubelets.
func (w *world) runKubernetes() {
	if w.api.version == w.reconciled {
		return
	}
	w.reconciled = w.api.version
	// The StatefulSet controller does not watch claims, so it is only now and then the first to make one again.
	if w.pick(4) == 1 {
		w.releaseClaims()
	}
	w.runStatefulSets()
	w.releaseClaims()
	w.runJobs()
	w.games.runPods()
}

// asKubernetes makes changes in a task that are not its service's doing, and which the rules therefore pass over.
func (w *world) asKubernetes(change func()) {
	task := w.running
	w.running = nil
	change()
	w.running = task
}

// withFinalizers adds what keeps a deleted pod or claim for a while.
func withFinalizers(object client.Object) client.Object {
	switch object.(type) {
	case *corev1.Pod:
		object.SetFinalizers([]string{stoppingFinalizer})
	case *corev1.PersistentVolumeClaim:
		object.SetFinalizers([]string{protectionFinalizer})
	}
	return object
}

func (w *world) addNodes() {
	for i := range nodeCount {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i+1), Labels: map[string]string{corev1.LabelTopologyZone: "zone-a"}}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("127.0.1.", i+1)}}
		setReady(node, corev1.ConditionTrue)
		w.api.create(node)
	}
}

func setReady(node *corev1.Node, status corev1.ConditionStatus) {
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
}

// schedule returns the open node with the fewest pods, or "".
func (w *world) schedule() string {
	load := map[string]int{}
	for _, pod := range all[corev1.Pod](w) {
		load[pod.Spec.NodeName]++
	}
	open := slices.DeleteFunc(all[corev1.Node](w), func(node *corev1.Node) bool { return node.Spec.Unschedulable || !kube.IsNodeReady(node) })
	if len(open) == 0 {
		return ""
	}
	return slices.MinFunc(open, func(a, b *corev1.Node) int { return load[a.Name] - load[b.Name] }).Name
}

// startPod reports whether the pod has found a node, on which it is Ready at once.
func (w *world) startPod(pod *corev1.Pod) bool {
	node := w.schedule()
	if node == "" || len(pod.Spec.SchedulingGates) > 0 {
		return false
	}
	w.history.startedIn[pod.Name] = w.moves
	edit(w, pod.Name, func(p *corev1.Pod) {
		p.Spec.NodeName, p.Status.Phase, p.Status.PodIP = node, corev1.PodRunning, "127.0.0.1"
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}},
		}}
		kube.SetPodCondition(p, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	})
	return true
}

func (w *world) stopPod(pod *corev1.Pod) {
	edit(w, pod.Name, func(p *corev1.Pod) { p.Finalizers = nil })
}

func (w *world) claimOf(pod string) *corev1.PersistentVolumeClaim {
	return get[corev1.PersistentVolumeClaim](w, claimPrefix+pod)
}

// bind gives a claim its volume when its first pod starts.
func (w *world) bind(claim *corev1.PersistentVolumeClaim) {
	if claim.Spec.VolumeName != "" {
		return
	}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "volume-of-" + claim.Name}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef: &corev1.ObjectReference{Name: claim.Name, UID: claim.UID}, PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
	}}
	for get[corev1.PersistentVolume](w, volume.Name) != nil {
		volume.Name += "-again"
	}
	w.api.create(volume)
	edit(w, claim.Name, func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = volume.Name })
}

// releaseClaims lets those go that are deleted, and that no pod on a node uses.
func (w *world) releaseClaims() {
	for _, claim := range all[corev1.PersistentVolumeClaim](w) {
		member := claim.Name[len(claimPrefix):]
		if pod := get[corev1.Pod](w, member); claim.DeletionTimestamp == nil || pod != nil && pod.Spec.NodeName != "" {
			continue
		}
		edit(w, claim.Name, func(c *corev1.PersistentVolumeClaim) { c.Finalizers = nil })
		if !w.outlivesItsClaim(claim) && claim.Spec.VolumeName != "" {
			w.api.delete(get[corev1.PersistentVolume](w, claim.Spec.VolumeName))
		}
		w.data.loseVolume(member)
	}
}

func (w *world) outlivesItsClaim(claim *corev1.PersistentVolumeClaim) bool {
	volume := get[corev1.PersistentVolume](w, claim.Spec.VolumeName)
	return volume != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
}
