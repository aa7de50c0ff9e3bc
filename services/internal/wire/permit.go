package wire

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
)

// PodRef names a pod, and tells it from an earlier one of that name.
type PodRef struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// RefPod returns the reference to a pod.
func RefPod(pod *corev1.Pod) PodRef {
	return PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Key returns the pod's key.
func (r PodRef) Key() bus.Key { return bus.Key{Namespace: r.Namespace, Name: r.Name} }

// Permit asks the tracker for an operation's leave to disrupt a pod (rule OneBudget). Asking again
// costs nothing more. The permit ends when the pod is gone or the operation has ended, never by time.
var Permit = Question[PermitQuestion, Consent]{service: Tracker, name: "permit"}

// PermitQuestion names the pod, and the operation in its namespace that wants it gone.
type PermitQuestion struct {
	Operation string `json:"operation"`
	Pod       PodRef `json:"pod"`
	// Leaving names all pods that the operation has yet to remove for good. One of them that is down already is not waited for.
	Leaving []string `json:"leaving,omitempty"`
}

// Consent says Granted in so many words, so that an answer which is cut short or misread allows nothing.
type Consent struct {
	Granted bool `json:"granted"`
	// Wait says why not.
	Wait *events.Blocker `json:"wait,omitempty"`
}

// Evict asks the tracker all that its webhook would be asked about an eviction, and takes the same permit.
var Evict = Question[EvictQuestion, Consent]{service: Tracker, name: "evict"}

// EvictQuestion names the pod. A dry run takes no permit.
type EvictQuestion struct {
	Pod    PodRef `json:"pod"`
	DryRun bool   `json:"dryRun,omitempty"`
}

// Afford asks the tracker whether the budgets could ever allow some pods to be removed for good, one at a time. It reserves nothing.
var Afford = Question[AffordQuestion, AffordAnswer]{service: Tracker, name: "afford"}

// AffordQuestion names the pods, in the order of their removal.
type AffordQuestion struct {
	Namespace string   `json:"namespace"`
	Leaving   []string `json:"leaving"`
}

// AffordAnswer is the tracker's answer to an [AffordQuestion].
type AffordAnswer struct {
	// Refusal names a budget that would say no even with every pod available.
	Refusal *events.Blocker `json:"refusal,omitempty"`
}

// MayLeave asks a pod's keeper whether the pod may be evicted now.
func MayLeave(keeper string) Question[PodRef, Consent] {
	return Question[PodRef, Consent]{service: keeper, name: "may-leave"}
}

// Displace asks the planner for a member that someone wants to evict to be replaced instead. Asking again joins that replacement.
var Displace = Question[DisplaceQuestion, events.Blocker]{service: Planner, name: "displace"}

// DisplaceQuestion names the member. The answer says what the eviction waits for.
type DisplaceQuestion struct {
	Pod    PodRef `json:"pod"`
	DryRun bool   `json:"dryRun,omitempty"`
}

// BeingReplaced is what an eviction waits for while an operation replaces the member.
func BeingReplaced(member bus.Key, operation string) events.Blocker {
	return events.Blocker{
		Reason: "BeingReplaced", Rule: events.KeepReplication, Message: member.Name + " is being replaced on another node first",
		Remedy: fmt.Sprintf("follow that with: handover watch %s -n %s", operation, member.Namespace),
	}
}

// The syncer's objections to [MayLeave] that it raises only once it has found the other members whole.
const (
	ReasonSoleCopy        = "SoleCopy"
	ReasonSoleCopyUnknown = "SoleCopyUnknown"
)

// ConcernsLeaverAlone reports whether an objection is one of those.
func ConcernsLeaverAlone(objection events.Blocker) bool {
	return objection.Reason == ReasonSoleCopy || objection.Reason == ReasonSoleCopyUnknown
}
