package yurt

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/openyurt/v1alpha1"
)

const format = 1

// Record is what Handover has done to a node. It is kept on the Node, so that it outlasts the bus. A plain node has none.
type Record struct {
	Format int       `json:"format"`
	Node   types.UID `json:"node"`
	// Goal is the one that was last reached. It has no revision if the node may have left it since.
	Goal
	// Touched means that the host may hold something of ours.
	Touched bool `json:"touched,omitempty"`
	// FormerLabel is the value that the edge-worker label had before we set it, if it had one.
	FormerLabel *string `json:"formerLabel,omitempty"`
	// Checked is the [Boot] in which the host was last found to be as the goal says.
	Checked string  `json:"checked,omitempty"`
	Change  *Change `json:"change,omitempty"`
}

// Stage is a part of a change.
type Stage string

// A node gains its hub by Converting and RestartingPods, and loses it by Bypassing, RestartingPods and Reverting.
const (
	Converting     Stage = "Converting"
	Bypassing      Stage = "Bypassing"
	RestartingPods Stage = "RestartingPods"
	Reverting      Stage = "Reverting"
)

// Change is work that has begun on a node. It is carried to its end, whatever becomes of its command.
type Change struct {
	Operation string `json:"operation"`
	Goal      Goal   `json:"goal"`
	// Hub says whether the goal has a hub.
	Hub   bool  `json:"hub,omitempty"`
	Stage Stage `json:"stage"`
	// Stale is when the containers started that have the wrong address for the API server.
	Stale   Period          `json:"stale,omitzero"`
	Waiting *events.Blocker `json:"waiting,omitempty"`
}

// Period is a time by a node's own clock (rule NoForeignClocks).
type Period struct {
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Trouble is why a node is left as it is, for as long as its goal stays the same.
type Trouble struct {
	Format int       `json:"format"`
	Node   types.UID `json:"node"`
	// State is Failed, Refused or Drifted.
	State State `json:"state"`
	// Revision is that of the goal.
	Revision string `json:"revision"`
	events.Blocker
}

// RecordOf returns a node's record, or nil. One that is damaged, or was copied
// from another Node, says only that the host may hold something of ours.
func RecordOf(node *corev1.Node) *Record {
	text, found := node.Annotations[v1alpha1.RecordAnnotation]
	if !found {
		return nil
	}
	var r Record
	if err := json.Unmarshal([]byte(text), &r); !r.Later() && (err != nil || r.Node != node.UID) {
		return &Record{Goal: Goal{Role: r.Role}, FormerLabel: r.FormerLabel, Touched: true}
	}
	return &r
}

// Later reports whether a later version wrote the record, so that this one must not act on it.
func (r *Record) Later() bool { return r.Format > format }

// TroubleOf returns a node's trouble, whichever goal it was with, or nil.
func TroubleOf(node *corev1.Node) *Trouble {
	var t Trouble
	if text, found := node.Annotations[v1alpha1.TroubleAnnotation]; !found || json.Unmarshal([]byte(text), &t) != nil || t.Node != node.UID {
		return nil
	}
	return &t
}

// Note puts a record and a trouble on a node. Nil removes either.
func Note(node *corev1.Node, r *Record, t *Trouble) {
	delete(node.Annotations, v1alpha1.RecordAnnotation)
	delete(node.Annotations, v1alpha1.TroubleAnnotation)
	if r != nil {
		r.Format, r.Node = format, node.UID
		annotate(node, v1alpha1.RecordAnnotation, r)
	}
	if t != nil {
		t.Format, t.Node = format, node.UID
		annotate(node, v1alpha1.TroubleAnnotation, t)
	}
}

func annotate[T Record | Trouble](node *corev1.Node, key string, value *T) {
	text, _ := json.Marshal(value) // No field can fail.
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, string(text))
}

// Boot changes when a node restarts or gets another kubelet, which is when its files are likely to have changed.
func Boot(node *corev1.Node) string {
	return node.Status.NodeInfo.KubeletVersion + "/" + node.Status.NodeInfo.BootID
}

// CheckDue reports whether a converted node's host is to be checked for drift. It is false for nil.
func (r *Record) CheckDue(node *corev1.Node) bool {
	return r != nil && !r.Later() && r.Touched && r.Revision != "" && r.Change == nil && r.Checked != Boot(node)
}

// Label returns the edge-worker label's value for a role.
func Label(role events.NodeRole) string {
	if role == events.EdgeNode {
		return "true"
	}
	return "false"
}
