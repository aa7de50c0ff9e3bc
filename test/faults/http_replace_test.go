//go:build faults

package faults

import (
	"testing"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/sandbox"
)

func TestAReplacedMemberKeepsItsZoneItsDataAndItsOldVolume(t *testing.T) {
	t.Parallel()
	b := newBlobs(t, shared.Get(t))
	verify := b.FillBlobs(t, b.namespace)
	set, pod, claim, zone := b.StatefulSet(t, b.namespace, b.name), b.pod("http-1"), b.claim("http-1"), b.zone("http-1")

	require.Contains(t, b.rejected("replace", "http-1", "--storage-class", "missing"), "there is no StorageClass missing")
	require.Contains(t, b.handover("replace", "http-1", "--size", "500Mi", "--dry-run"), "shrinks from 1Gi to 500Mi")
	requireNoStandIn(t, b.Sandbox, b.namespace)
	t.Log(b.handover("replace", "http-1", "--size", "2Gi"))

	verify()
	require.Equal(t, zone, b.zone("http-1"))
	require.NotEqual(t, pod.Spec.NodeName, b.pod("http-1").Spec.NodeName)
	require.Equal(t, "2Gi", b.claim("http-1").Spec.Resources.Requests.Storage().String())
	require.Equal(t, set.Generation, b.StatefulSet(t, b.namespace, b.name).Generation)
	requireNoStandIn(t, b.Sandbox, b.namespace)
	b.awaitServing("http-0", "http-1", "http-2")
	b.kubectl("wait", "--for=jsonpath={.status.phase}=Released", "persistentvolume/"+claim.Spec.VolumeName)
	require.Equal(t, "Retain "+b.namespace+"/data-http-1", b.kubectl("get", "persistentvolume", claim.Spec.VolumeName,
		`-o=jsonpath={.spec.persistentVolumeReclaimPolicy} {.metadata.annotations.handover\.dev/replaced}`))

	// The annotation asks for the same, and a claim that was enlarged stays so.
	b.kubectl("patch", "datacluster", b.name, "--type=merge", "-p", `{"spec":{"volumes":{"whenScaled":"Delete"}}}`)
	claim = b.claim("http-1")
	b.kubectl("annotate", "pod", "http-1", v1alpha1.ReplaceAnnotation+"=true")
	b.kubectl("wait", "--for=delete", "persistentvolume/"+claim.Spec.VolumeName, "--timeout=3m")
	b.Follow(t, b.namespace, b.DataCluster(t, b.namespace, b.name).Status.Operation.ID, events.Succeeded, nil)
	require.Equal(t, "2Gi", b.claim("http-1").Spec.Resources.Requests.Storage().String())

	require.Contains(t, b.handover("replace", "--all", b.name, "--size", "2Gi"), "2 members of http are replaced")
	require.Contains(t, b.handover("replace", "--all", b.name, "--size", "2Gi"), "no member of http is left to replace")
	b.awaitReady()
	verify()
}

func TestAStandInWithNoRoomWaitsAndOneWithDataOutlivesItsDataCluster(t *testing.T) {
	t.Parallel()
	b := newBlobs(t, shared.Get(t), sandbox.Set("StatefulSet", "OnDelete", "spec", "updateStrategy", "type"))
	verify := b.FillBlobs(t, b.namespace)
	pod := b.pod("http-2")

	b.kubectl("patch", "statefulset", b.name, "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"room":"none"}}}}}`)
	b.handover("replace", "http-2", "--id", "cramped", "--wait=false")
	require.Contains(t, b.awaitWaiting("cramped", "NoRoom").Message, "stays Pending, for an autoscaler to see")
	b.handover("cancel", "cramped")
	requireNoStandIn(t, b.Sandbox, b.namespace)
	require.Equal(t, pod.UID, b.pod("http-2").UID)
	verify()

	// A finalizer stops the next one where only the stand-in has the member's data.
	b.kubectl("patch", "statefulset", b.name, "-p", `{"spec":{"template":{"spec":{"nodeSelector":null}}}}`)
	b.kubectl("patch", "pod", "http-2", "-p", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	b.handover("replace", "http-2", "--id", "roomy", "--wait=false")
	b.awaitWaiting("roomy", "PodStopping")
	require.Contains(t, b.rejected("cancel", "roomy"), "point of no return")
	b.kubectl("delete", "datacluster", b.name, "--wait=false")
	standIn := b.pod(b.DataCluster(t, b.namespace, b.name).Status.Operation.Swap.Twin)
	require.Empty(t, b.StatefulSet(t, b.namespace, standIn.Labels[v1alpha1.StandInLabel]).OwnerReferences)
	require.Empty(t, b.claim(standIn.Name).OwnerReferences)
	b.kubectl("delete", "statefulset", standIn.Labels[v1alpha1.StandInLabel])

	b.kubectl("patch", "pod", "http-2", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	b.Follow(t, b.namespace, "roomy", events.Succeeded, nil)
	b.kubectl("wait", "--for=delete", "datacluster/"+b.name, "--timeout=3m")
	require.True(t, apierrors.IsNotFound(b.Client.Get(t.Context(), client.ObjectKeyFromObject(standIn), standIn)))
	verify()
}

// The data system is not whole, and so proves nothing. The cancellation must end all the same, or nothing else could be tried.
func TestTheReplacementOfADeadMemberCanBeCancelled(t *testing.T) {
	t.Parallel()
	s := shared.Get(t)
	namespace := s.Example(t, "jetstream")
	s.MustRun(t, "kubectl", "-n", namespace, "patch", "statefulset", "store", "-p",
		`{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null},"template":{"spec":{"nodeSelector":{"room":"none"}}}}}`)
	s.MustRun(t, "kubectl", "-n", namespace, "delete", "pod", "store-1")

	id := s.Send(t, events.Replace(namespace, "store-1")).ID
	s.Until(t, namespace, id, sandbox.WaitingFor("NoRoom"))
	s.Send(t, events.Cancel(namespace, id))
	s.Until(t, namespace, id, sandbox.AtStep(events.StepUndoing))
	// The sandbox binds claims at once, so the stand-in has a volume, and a person must let it go.
	s.MustRun(t, "kubectl", "-n", namespace, "delete", "statefulset,pvc", "-l", v1alpha1.StandInLabel)
	s.Follow(t, namespace, id, events.Cancelled, nil)
	requireNoStandIn(t, s, namespace)
}

// A budget that spares nobody would hold up a drain for ever. The stand-in makes the room that it lacks.
// https://github.com/kubernetes/kubernetes/issues/66811
func TestAMemberThatCannotBeEvictedCanBeReplaced(t *testing.T) {
	t.Parallel()
	b := newBlobs(t, shared.Get(t))
	verify := b.FillBlobs(t, b.namespace)
	require.NoError(t, b.Apply(t.Context(), b.namespace, `
apiVersion: handover.dev/v1alpha1
kind: AvailabilityBudget
metadata: {name: all}
spec: {selector: {matchLabels: {app: http}}, minAvailable: 3}
`))
	b.kubectl("wait", "--for=condition=Ready", "availabilitybudget/all", "--timeout=3m")
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: b.namespace, Name: "http-1"}}
	require.ErrorContains(t, b.Clientset.CoreV1().Pods(b.namespace).EvictV1(t.Context(), eviction), "needs 3 of 3 pods available")

	b.handover("replace", "http-1")
	verify()
}
