//go:build faults

package outages

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func (u *user) kubectl(args ...string) string {
	u.t.Helper()
	return u.MustRun(u.t, "kubectl", append(args, "-n", u.namespace)...)
}

func (u *user) pods() []corev1.Pod {
	var pods corev1.PodList
	require.NoError(u.t, u.Client.List(u.t.Context(), &pods, client.InNamespace(u.namespace)))
	return pods.Items
}

// members describes the DataCluster, its pods as Kubernetes and as they themselves see them, and its volumes.
func (u *user) members() string {
	c := u.DataCluster(u.t, u.namespace, "http")
	text := fmt.Sprintf("\nready: %t, busy: %t, finalizers: %d\nsizes: %s", meta.IsStatusConditionTrue(c.Status.Conditions, "Ready"), c.Status.Operation.Active(),
		len(c.Finalizers), u.kubectl("get", "statefulsets", "-o=jsonpath={.items[*].spec.replicas}"))
	for _, pod := range u.pods() {
		if pod.Labels["app"] == "web" {
			continue
		}
		text += fmt.Sprintf("\n%s: %s, marks: %v", pod.Name, u.stateOf(pod), marks(pod.Annotations, pod.Labels))
		if intent := c.Status.Intent.Member(pod.Name); intent != nil {
			text += fmt.Sprint(", goal: ", intent.Goal)
		}
	}
	var volumes corev1.PersistentVolumeList
	require.NoError(u.t, u.Client.List(u.t.Context(), &volumes))
	var claims []string
	for _, volume := range volumes.Items {
		if claim := volume.Spec.ClaimRef; claim != nil && claim.Namespace == u.namespace {
			claims = append(claims, claim.Name)
		}
	}
	slices.Sort(claims)
	return text + fmt.Sprint("\nvolumes: ", claims)
}

func (u *user) stateOf(pod corev1.Pod) string {
	body, err := u.CallMember(u.t.Context(), u.namespace, pod.Name, http.MethodGet, "/handover/v1/status", "")
	if err != nil {
		return err.Error()
	}
	var status struct{ State string }
	require.NoError(u.t, json.Unmarshal([]byte(body), &status))
	return status.State
}

// leftovers names what no operation may leave behind, and the nodes that are closed.
func (u *user) leftovers() (text string) {
	var nodes corev1.NodeList
	require.NoError(u.t, u.Client.List(u.t.Context(), &nodes))
	for _, node := range nodes.Items {
		if found := marks(node.Annotations, node.Labels); node.Spec.Unschedulable || len(found) > 0 {
			text += fmt.Sprintf("\na node: cordoned: %t, marks: %v", node.Spec.Unschedulable, found)
		}
	}
	for _, c := range u.Components {
		if !strings.HasPrefix(c.Name, "availability-tracker") {
			continue
		}
		if held := u.Metric(u.t, c.Name, `handover_permits_held{service="availability-tracker"}`); held > 0 {
			text += fmt.Sprint("\npermits: ", held)
		}
	}
	return text
}

func marks(sets ...map[string]string) (names []string) {
	for _, set := range sets {
		for key := range set {
			if name, ours := strings.CutPrefix(key, v1alpha1.GroupVersion.Group+"/"); ours {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}
