package roster

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// maxStem leaves room in a label's value for the rest of a stand-in's name, and for the hash that Kubernetes adds to it.
const maxStem = 37

// StandInName names the StatefulSet of an operation's stand-in. It is new each time, as a data system may bar a name that it has forgotten.
func StandInName(set, operation string) string {
	sum := sha256.Sum256([]byte(set + "/" + operation))
	return fmt.Sprintf("%s-standin-%x", strings.TrimRight(set[:min(len(set), maxStem)], ".-"), sum[:3])
}

var standInPod = regexp.MustCompile(`-standin-[0-9a-f]{6}-[0-9]+$`)

// IsStandIn reports whether a pod is named as a stand-in's is. It is for those who see names alone.
func IsStandIn(pod string) bool { return standInPod.MatchString(pod) }

// NeverRan reports whether a pod is a stand-in that found no node before its replacement was undone. Both arguments may be nil.
func NeverRan(swap *v1alpha1.SwapStatus, pod *corev1.Pod) bool {
	return swap != nil && swap.Undoing != "" && pod != nil && swap.Twin == pod.Name && pod.Spec.NodeName == ""
}
