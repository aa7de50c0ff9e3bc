package retire

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/facts"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// fates are in the order in which they are met.
var fates = []events.Fate{events.FateBlocks, events.FateReplace, events.FateMove, events.FateSession, events.FateRefill, events.FateEvict, events.FateStay}

// pod is a pod on a node that is to go.
type pod struct {
	*corev1.Pod
	// cluster is the DataCluster that it is a member of, if any.
	cluster *v1alpha1.DataCluster
	volumes []*corev1.PersistentVolume
	// pinned names a claim of its whose volume no node that stays can reach, if it has one.
	pinned string

	fate events.Fate
	// told is the fate in words. A pod that blocks has a refusal too.
	told    string
	refusal *events.Blocker
}

func (p *pod) key() bus.Key { return client.ObjectKeyFromObject(p) }

func (p *pod) String() string { return p.key().String() }

func (p *pod) stopping() bool { return p.DeletionTimestamp != nil }

func (p *pod) step(name events.StepName) events.Step {
	return events.Step{Name: name, Member: p.String(), Node: p.Spec.NodeName}
}

func byFate(a, b *pod) int {
	return cmp.Or(cmp.Compare(slices.Index(fates, a.fate), slices.Index(fates, b.fate)), cmp.Compare(a.String(), b.String()))
}

// judge gives every pod its fate.
func (s *situation) judge() {
	for _, n := range s.nodes {
		var own *mark
		if markedBy(n.Node) == s.op.ID {
			own = markOf(n.Node)
		}
		for _, p := range n.pods {
			p.cluster = clusterOf(s.clusters, p.Pod)
			p.judge(own)
		}
		slices.SortFunc(n.pods, byFate)
	}
}

// judge takes the operation's mark on the pod's node, or nil.
func (p *pod) judge(m *mark) {
	owner := metav1.GetControllerOfNoCopy(p)
	switch {
	case p.Annotations[corev1.MirrorPodAnnotationKey] != "":
		p.fate, p.told = events.FateStay, "stays: it is a mirror pod"
	case owner != nil && owner.Kind == "DaemonSet":
		p.fate, p.told = events.FateStay, "stays: it belongs to DaemonSet "+owner.Name
	case p.cluster != nil:
		p.judgeMember()
	case p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed:
		p.fate, p.told = events.FateStay, "stays: it has finished"
	case facts.IsGameServer(p.Pod) && events.ServerState(p.Labels[v1alpha1.StateLabel]).Held():
		p.fate, p.told = events.FateSession, "is told, and may finish its session"
	case facts.IsGameServer(p.Pod):
		p.fate, p.told = events.FateRefill, "goes once Fleet "+p.Labels[v1alpha1.FleetLabel]+" has another idle server"
	case toleratesCordon(p.Pod) && p.pinned == "" && m != nil && !slices.Contains(m.Tolerant, p.UID):
		p.fate, p.told = events.FateStay, "stays: it came after the cordon, which it tolerates"
	default:
		p.judgePlain("look after it with a DataCluster; or, if its data may be lost, delete that claim and then the pod")
	}
}

func (p *pod) judgePlain(remedy string) {
	switch {
	case p.pinned != "":
		p.refuse(events.Blocker{Reason: "VolumeStranded", Message: "its claim " + p.pinned + " is bound to the node, and nothing would move the data", Remedy: remedy})
	case metav1.GetControllerOfNoCopy(p) == nil:
		p.fate, p.told = events.FateEvict, "is evicted for good: no controller makes it again"
	default:
		p.fate, p.told = events.FateEvict, "is evicted"
	}
}

func (p *pod) judgeMember() {
	name, intent := p.cluster.Name, p.cluster.Status.Intent.Member(p.Name)
	quick := p.cluster.Spec.OnRetire == v1alpha1.DepartByEviction
	switch {
	case p.inSwap():
		p.fate, p.told = events.FateReplace, "is left to operation "+p.cluster.Status.Operation.ID+" first"
	case roster.IsIdle(p.cluster, p.Pod) || intent != nil && intent.Evacuation != "":
		p.judgePlain("it is evacuated or swapped out: once `handover get members` shows it empty, delete that claim and then the pod")
	case toleratesCordon(p.Pod):
		p.refuse(mayComeBack)
	case quick && p.pinned == "" && len(claimsOf(p.Pod)) > 0:
		p.fate, p.told = events.FateMove, "is evicted with its volumes, and awaited until it has caught up with "+name
	case quick:
		p.fate, p.told = events.FateReplace, "is replaced through a stand-in, as it has no volume that can follow it"
	default:
		p.fate, p.told = events.FateReplace, "is replaced through a stand-in, so that "+name+" never lacks a copy"
	}
}

// inSwap reports whether a swap that is under way has the member on either side.
func (p *pod) inSwap() bool {
	op := p.cluster.Status.Operation
	return op.Active() && op.Swap != nil && (op.Swap.Source == p.Name || op.Swap.Twin == p.Name)
}

func (p *pod) refuse(refusal events.Blocker) {
	p.fate, p.told = events.FateBlocks, "cannot leave: "+refusal.Message
	refusal.Message = fmt.Sprintf("%s %s", p, p.told)
	p.refusal = &refusal
}

var mayComeBack = events.Blocker{
	Reason: "ToleratesCordon", Message: "it tolerates a cordon, so it could be made again on a node that is about to go", Remedy: "take that toleration out of its template",
}

func toleratesCordon(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool {
		anyKey := t.Key == "" && t.Operator == corev1.TolerationOpExists
		return (anyKey || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// claimsOf leaves out ephemeral volumes, whose claims end with the pod.
func claimsOf(p *corev1.Pod) (names []string) {
	for _, volume := range p.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

// clusterOf returns the DataCluster that a pod is a member of, or nil.
func clusterOf(clusters []*v1alpha1.DataCluster, p *corev1.Pod) *v1alpha1.DataCluster {
	near := slices.DeleteFunc(slices.Clone(clusters), func(c *v1alpha1.DataCluster) bool { return c.Namespace != p.Namespace })
	return kube.ClusterOf(near, p)
}
