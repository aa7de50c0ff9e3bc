//go:build realnodes

package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/test/internal/manifests"
	"github.com/handover-dev/handover/test/internal/supervisor"
	"github.com/handover-dev/handover/test/sandbox"
)

// Nothing here runs: the pods fit no node, and the DataCluster adopts nothing.
const targets = `
apiVersion: v1
kind: Pod
metadata: {name: target}
spec: {nodeSelector: {absent: label}, containers: [{name: main, image: "none:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: target}
spec:
  replicas: 0
  selector: {matchLabels: {app: target}}
  template:
    metadata: {labels: {app: target}}
    spec: {nodeSelector: {absent: label}, containers: [{name: main, image: "none:1"}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: target}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: target}
---
apiVersion: handover.dev/v1alpha1
kind: DataCluster
metadata: {name: target}
spec: {statefulSet: absent, driver: {jetstream: {credentialsSecret: target}}}
`

type attempt func(context.Context, client.Client) error

func TestNoServiceMakesAnothersWrites(t *testing.T) {
	s := shared.Get(t)
	target := metav1.ObjectMeta{Namespace: s.Namespace(t), Name: "target"}
	pod, set, cluster := &corev1.Pod{ObjectMeta: target}, &appsv1.StatefulSet{ObjectMeta: target}, &v1alpha1.DataCluster{ObjectMeta: target}
	ownSecret := func(name string) client.Object {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: name}}
	}
	require.NoError(t, s.Apply(t.Context(), target.Namespace, targets))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}
	member, volume := pendingMember(t, s, target), spareVolume(t, s, target.Namespace)

	const annotate = `{"metadata":{"annotations":{"by":"%s"}}}`
	for n, account := range append([]string{"issuer"}, supervisor.Services...) {
		kube := as(t, s, "handover-"+account)
		for _, c := range []struct {
			what, allowed string
			attempt
		}{
			{"resize a StatefulSet", "planner", patch(set, fmt.Sprintf(`{"spec":{"replicas":%d}}`, n+1))},
			{"annotate a StatefulSet", "planner", patch(set, fmt.Sprintf(annotate, account))},
			{"change a pod template", "", patch(set, `{"spec":{"template":{"spec":{"hostPID":true}}}}`)},
			{"delete a StatefulSet", "", remove(set)},
			{"delete a volume", "planner", remove(&corev1.PersistentVolumeClaim{ObjectMeta: target})},
			{"retain a volume", "planner", patch(volume, `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`, client.DryRunAll)},
			{"have a volume deleted", "", patch(volume, `{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`, client.DryRunAll)},
			{"give a volume to another claim", "", patch(volume, `{"spec":{"persistentVolumeReclaimPolicy":"Retain","claimRef":{"name":"other"}}}`, client.DryRunAll)},
			{"resize a DataCluster", "planner", patch(cluster, `{"spec":{"replicas":3}}`)},
			{"write a DataCluster's status", "planner", func(ctx context.Context, kube client.Client) error {
				return kube.Status().Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(`{"status":{"replicas":1}}`)))
			}},
			{"mark a pod", "blacklist-syncer", patch(pod, fmt.Sprintf(annotate, account))},
			{"write a pod's Available condition", "availability-tracker", patchStatus(pod, `{"status":{"conditions":[{"type":"handover.dev/Available","status":"False"}]}}`)},
			{"make a pod Ready", "", patchStatus(pod, `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)},
			{"end a pod by its status", "", patchStatus(pod, `{"status":{"phase":"Failed"}}`)},
			{"label a pod by its status", "", patchStatus(pod, `{"metadata":{"labels":{"app":"other"}}}`)},
			{"label a pod", "", patch(pod, `{"metadata":{"labels":{"app":"other"}}}`)},
			{"change a pod's image", "", func(ctx context.Context, kube client.Client) error {
				return kube.Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":{"containers":[{"name":"main","image":"none:2"}]}}`)))
			}},
			{"delete a pod", "", remove(pod)},
			{"delete a StatefulSet's pod", "planner", remove(member, client.DryRunAll)},
			// The swap-coordinator may make dry runs, and nothing more.
			{"make a game server's pod", "allocator swap-coordinator", createPod(target.Namespace, v1alpha1.FleetLabel, client.DryRunAll)},
			{"make one beside Handover", "swap-coordinator", createPod(home, v1alpha1.FleetLabel, client.DryRunAll)},
			{"make any other pod", "", createPod(target.Namespace, "app")},
			{"mark a pod as serving", "swap-coordinator", patch(pod, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, v1alpha1.ServingLabel, account))},
			{"let a pod onto a cordoned node", "swap-coordinator", tolerate(member, corev1.TaintNodeUnschedulable)},
			{"let a pod onto any other tainted node", "", tolerate(member, "node-role.kubernetes.io/control-plane")},
			{"make a stand-in", "swap-coordinator", createSet(target.Namespace, "made", v1alpha1.StandInLabel)},
			{"make a stand-in for a server of the bus", "swap-coordinator", createSet(home, "handover-nats-standin-3fa9c1", v1alpha1.StandInLabel, "handover-nats-server")},
			{"give it a service's Secret", "", createSet(home, "handover-nats-standin-3fa9c1", v1alpha1.StandInLabel, "handover-nats-planner")},
			{"make any other beside Handover", "", createSet(home, "made", v1alpha1.StandInLabel)},
			{"make any other StatefulSet", "", createSet(target.Namespace, "made", "app")},
			{"read a user's Secret", "blacklist-syncer", func(ctx context.Context, kube client.Client) error {
				return kube.Get(ctx, client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, &corev1.Secret{})
			}},
			{"write a user's Secret", "", rewrite(s, &corev1.Secret{ObjectMeta: target})},
			{"write the guard's certificate", "watcher", rewrite(s, ownSecret("handover-guard"))},
			{"write a NATS certificate", "issuer", rewrite(s, ownSecret("handover-nats-planner"))},
			{"write the webhook", "watcher", rewrite(s, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "handover-guard"}})},
			{"write the eviction webhook's certificate", "availability-tracker", rewrite(s, ownSecret("handover-evictions"))},
			{"write the eviction webhook", "availability-tracker", rewrite(s, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "handover-evictions"}})},
			{"cordon a node", "planner", patch(node,
				`{"spec":{"unschedulable":true},"metadata":{"labels":{"handover.dev/retired":"true"},"annotations":{"handover.dev/cordoned":"true"}}}`, client.DryRunAll)},
			{"taint a node", "", patch(node, `{"spec":{"taints":[{"key":"a","effect":"NoExecute"}]}}`, client.DryRunAll)},
			{"label a node", "", patch(node, `{"metadata":{"labels":{"a":"b"}}}`, client.DryRunAll)},
			{"ask for a node to be retired", "", patch(node, `{"metadata":{"annotations":{"handover.dev/retire":"true"}}}`, client.DryRunAll)},
			{"evict a pod", "planner node-converter", func(ctx context.Context, kube client.Client) error {
				return kube.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{ObjectMeta: target}, client.DryRunAll)
			}},
			{"make a webhook", "", func(ctx context.Context, kube client.Client) error {
				return kube.Create(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: target.Namespace}})
			}},
		} {
			if err := c.attempt(t.Context(), kube); slices.Contains(strings.Fields(c.allowed), account) {
				require.NoError(t, err, "%s could not %s", account, c.what)
			} else {
				require.True(t, apierrors.IsForbidden(err), "%s tried to %s, and got: %v", account, c.what, err)
			}
		}
	}
}

// as returns a client that holds only a token of one of Handover's ServiceAccounts.
func as(t *testing.T, s *sandbox.Sandbox, account string) client.Client {
	t.Helper()
	token, err := s.Clientset.CoreV1().ServiceAccounts(home).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = token.Status.Token
	kube, err := manifests.NewClient(config)
	require.NoError(t, err)
	return kube
}

// pendingMember makes a pod that the StatefulSet owns, but does not control, and so leaves alone.
func pendingMember(t *testing.T, s *sandbox.Sandbox, set metav1.ObjectMeta) *corev1.Pod {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: set.Name, UID: s.StatefulSet(t, set.Namespace, set.Name).UID}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: "member", OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeSelector: map[string]string{"absent": "label"}, Containers: []corev1.Container{{Name: "main", Image: "none:1"}}},
	}
	require.NoError(t, s.Client.Create(t.Context(), pod))
	return pod
}

// spareVolume makes a volume that no claim can bind.
func spareVolume(t *testing.T, s *sandbox.Sandbox, name string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/tmp/" + name}},
	}}
	require.NoError(t, s.Client.Create(t.Context(), volume))
	t.Cleanup(func() { require.NoError(t, s.Client.Delete(context.Background(), volume)) })
	return volume
}

func patch(object client.Object, change string, options ...client.PatchOption) attempt {
	return func(ctx context.Context, kube client.Client) error {
		return kube.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(change)), options...)
	}
}

func patchStatus(pod *corev1.Pod, change string) attempt {
	return func(ctx context.Context, kube client.Client) error {
		return kube.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, []byte(change)))
	}
}

func tolerate(pod *corev1.Pod, taint string) attempt {
	return func(ctx context.Context, kube client.Client) error {
		change := fmt.Appendf(nil, `[{"op":"add","path":"/spec/tolerations/-","value":{"key":%q,"operator":"Exists"}}]`, taint)
		return kube.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.JSONPatchType, change), client.DryRunAll)
	}
}

func createSet(namespace, name, label string, secrets ...string) attempt {
	pod := corev1.PodSpec{AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "main", Image: "none:1"}}}
	for _, secret := range secrets {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: secret, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}})
	}
	return func(ctx context.Context, kube client.Client) error {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{label: name}}
		return kube.Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: pod},
		}}, client.DryRunAll)
	}
}

func createPod(namespace, label string, options ...client.CreateOption) attempt {
	return func(ctx context.Context, kube client.Client) error {
		return kube.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "made", Labels: map[string]string{label: "arena"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none:1"}}},
		}, options...)
	}
}

func remove(object client.Object, options ...client.DeleteOption) attempt {
	return func(ctx context.Context, kube client.Client) error { return kube.Delete(ctx, object, options...) }
}

// rewrite writes an object back as the administrator has read it.
func rewrite(s *sandbox.Sandbox, object client.Object) attempt {
	return func(ctx context.Context, kube client.Client) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			if err := s.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
			return kube.Update(ctx, object)
		})
	}
}
