package retire

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const markFormat = 1

// mark is the value of [v1alpha1.RetiringAnnotation]. It is the node's lock (rule OneAtATime), and outlasts the bus.
type mark struct {
	Format          int    `json:"format"`
	Operation       string `json:"operation"`
	Source          string `json:"source,omitempty"`
	DeadlineSeconds int32  `json:"deadlineSeconds,omitempty"`
	// Tolerant are the pods that tolerated the cordon when it was set. Later ones stay, or evicting would never end.
	Tolerant []types.UID `json:"tolerant,omitempty"`
}

// markOf returns nil if the node has no mark, and one with no operation if that is damaged.
func markOf(n *corev1.Node) *mark {
	text := n.Annotations[v1alpha1.RetiringAnnotation]
	if text == "" {
		return nil
	}
	m := &mark{}
	if json.Unmarshal([]byte(text), m) != nil {
		return &mark{}
	}
	return m
}

func markedBy(n *corev1.Node) string {
	if m := markOf(n); m != nil {
		return m.Operation
	}
	return ""
}

func asksToRetire(n *corev1.Node) bool { return n.Annotations[v1alpha1.RetireAnnotation] == "true" }

func hasOurCordon(n *corev1.Node) bool { return n.Annotations[v1alpha1.CordonedAnnotation] == "true" }

// put marks a node and cordons it. A cordon that is there already stays its owner's (rule OnlyOurs).
func (m mark) put(n *corev1.Node) {
	text, _ := json.Marshal(m) // It holds only text and numbers.
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, v1alpha1.RetiringAnnotation, string(text))
	if !n.Spec.Unschedulable {
		n.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, v1alpha1.CordonedAnnotation, "true")
		delete(n.Labels, v1alpha1.RetiredLabel)
	}
}

// unmark leaves the cordon, for as long as nobody lifts that.
func unmark(n *corev1.Node) {
	delete(n.Annotations, v1alpha1.RetiringAnnotation)
	if !n.Spec.Unschedulable {
		delete(n.Annotations, v1alpha1.CordonedAnnotation)
		delete(n.Labels, v1alpha1.RetiredLabel)
	}
}

func giveBack(n *corev1.Node) {
	if hasOurCordon(n) {
		n.Spec.Unschedulable = false
	}
	unmark(n)
}

func markRetired(n *corev1.Node) {
	metav1.SetMetaDataLabel(&n.ObjectMeta, v1alpha1.RetiredLabel, "true")
	unmark(n)
}
