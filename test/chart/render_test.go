package chart

import (
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestRendersAlikeEachTimeAndWithNoKeys(t *testing.T) {
	t.Parallel()
	const values = `{nats: {userNamespaces: [a, b, c]}, secretNamespaces: [a, b], keda: {enabled: true}}`
	r := render(t, values)
	require.Equal(t, r, render(t, values))
	require.Contains(t, r.names("Secret"), "a/handover-nats-user")
	for _, object := range r {
		if object.GetKind() == "Secret" {
			require.NotContains(t, object.Object, "data")
			require.NotContains(t, object.Object, "stringData")
		}
	}
}

func TestEachServiceStandsAlone(t *testing.T) {
	t.Parallel()
	r := render(t, `{services: {planner: {replicas: 5, resources: {limits: {memory: 2Gi}}}}, peerNamespaces: [[a, b], [c, d]]}`)
	for _, service := range services {
		name := "handover-" + service
		deployment := find[appsv1.Deployment](t, r, "Deployment", name)
		pod, container := deployment.Spec.Template, deployment.Spec.Template.Spec.Containers[0]
		require.Equal(t, map[string]string{"app.kubernetes.io/name": "handover", "app.kubernetes.io/component": service}, pod.Labels)
		require.Equal(t, pod.Labels, find[policyv1.PodDisruptionBudget](t, r, "PodDisruptionBudget", name).Spec.Selector.MatchLabels)
		require.Equal(t, "false", pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"])
		require.Equal(t, name, pod.Spec.ServiceAccountName)
		require.Len(t, pod.Spec.TopologySpreadConstraints, 2)
		require.Regexp(t, `^/readyz($|\?)`, container.ReadinessProbe.HTTPGet.Path)

		replicas, memory := int32(2), "512Mi"
		if service == "planner" {
			replicas, memory = 5, "2Gi"
		}
		require.Equal(t, replicas, *deployment.Spec.Replicas)
		require.Equal(t, memory, container.Resources.Limits.Memory().String())
		if service == "blacklist-syncer" {
			require.Subset(t, container.Args, []string{"--peer-namespaces=a,b", "--peer-namespaces=c,d"})
		}
	}
}

func TestReplicasPreferDifferentNodes(t *testing.T) {
	t.Parallel()
	r := render(t, `{services: {
  watcher: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}},
  planner: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}}}}`)
	pod := func(service string) corev1.PodTemplateSpec {
		return find[appsv1.Deployment](t, r, "Deployment", "handover-"+service).Spec.Template
	}
	for _, pod := range []corev1.PodTemplateSpec{pod("watcher"), pod("blacklist-syncer"), find[appsv1.StatefulSet](t, r, "StatefulSet", "handover-nats").Spec.Template} {
		term := pod.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm
		require.Equal(t, corev1.LabelHostname, term.TopologyKey)
		require.Equal(t, pod.Labels, term.LabelSelector.MatchLabels)
	}
	require.NotNil(t, pod("watcher").Spec.Affinity.NodeAffinity)
	require.Equal(t, &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: "rack"}}},
		pod("planner").Spec.Affinity.PodAntiAffinity)
}

func TestAServiceThatIsOffLeavesNothing(t *testing.T) {
	t.Parallel()
	output, err := template(t, `{services: {watcher: {enabled: false}}}`)
	require.NoError(t, err)
	require.Contains(t, output, "handover-planner")
	require.NotContains(t, output, "watcher")
	require.NotContains(t, output, "handover-guard", "with no watcher, nobody would answer it")
}

func TestGuard(t *testing.T) {
	t.Parallel()
	watcherArgs := func(r release) []string {
		return find[appsv1.Deployment](t, r, "Deployment", "handover-watcher").Spec.Template.Spec.Containers[0].Args
	}
	on := render(t, `{}`)
	require.Empty(t, find[admissionv1.MutatingWebhookConfiguration](t, on, "MutatingWebhookConfiguration", "handover-guard").Webhooks)
	require.Subset(t, watcherArgs(on), []string{"--webhook-secret=ops/handover-guard", "--planner-user=system:serviceaccount:ops:handover-planner"})

	supplied := render(t, `{guard: {existingSecret: mine}}`)
	require.Contains(t, watcherArgs(supplied), "--webhook-cert-dir=/etc/handover/webhook")
	require.NotContains(t, supplied.names("Secret"), "ops/handover-guard")

	off := render(t, `{guard: {enabled: false}}`)
	require.NotContains(t, off.names("MutatingWebhookConfiguration"), "/handover-guard")
	for _, rule := range find[rbacv1.ClusterRole](t, off, "ClusterRole", "handover-watcher").Rules {
		require.Equal(t, []string{"get", "list", "watch"}, rule.Verbs)
	}
}

func TestEvictionWebhook(t *testing.T) {
	t.Parallel()
	tracker := func(r release) corev1.Container {
		return find[appsv1.Deployment](t, r, "Deployment", "handover-availability-tracker").Spec.Template.Spec.Containers[0]
	}
	on := render(t, `{}`)
	require.Empty(t, find[admissionv1.ValidatingWebhookConfiguration](t, on, "ValidatingWebhookConfiguration", "handover-evictions").Webhooks)
	require.Equal(t, "availability-tracker", find[corev1.Service](t, on, "Service", "handover-evictions").Spec.Selector["app.kubernetes.io/component"])
	require.Subset(t, tracker(on).Args, []string{"--eviction-webhook-service=ops/handover-evictions", "--eviction-webhook-secret=ops/handover-evictions"})
	require.Equal(t, "/readyz?exclude=bus", tracker(on).ReadinessProbe.HTTPGet.Path)

	supplied := render(t, `{evictions: {existingSecret: mine}}`)
	require.Contains(t, tracker(supplied).Args, "--eviction-webhook-cert-dir=/etc/handover/webhook")
	require.NotContains(t, supplied.names("Secret"), "ops/handover-evictions")

	off := render(t, `{evictions: {enabled: false}}`)
	require.Empty(t, off.names("ValidatingWebhookConfiguration"))
	require.NotContains(t, tracker(off).Args, "--eviction-webhook-listen=:9443")
}

func TestSecretsCanBeLimitedToSomeNamespaces(t *testing.T) {
	t.Parallel()
	r := render(t, `{secretNamespaces: [a, "1"]}`)
	for _, rule := range find[rbacv1.ClusterRole](t, r, "ClusterRole", "handover-blacklist-syncer").Rules {
		require.NotContains(t, rule.Resources, "secrets")
	}
	require.Equal(t, []string{"secrets"}, find[rbacv1.Role](t, r, "Role", "handover-blacklist-syncer").Rules[0].Resources)
	require.Subset(t, r.names("RoleBinding"), []string{"a/handover-blacklist-syncer", "1/handover-blacklist-syncer"})
}

func TestOwnNATS(t *testing.T) {
	t.Parallel()
	r := render(t, `{nats: {storage: {className: fast}}, certificates: {issue: false}}`)
	set := find[appsv1.StatefulSet](t, r, "StatefulSet", "handover-nats")
	require.EqualValues(t, 3, *set.Spec.Replicas)
	require.Equal(t, "fast", *set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName)
	require.Equal(t, "false", set.Spec.Template.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"])
	require.Contains(t, find[corev1.ConfigMap](t, r, "ConfigMap", "handover-nats").Data["nats.conf"], `http: "127.0.0.1:8222"`)

	require.NotContains(t, r.names("Deployment"), "ops/handover-issuer")
	require.NotContains(t, r.names("Secret"), "ops/handover-nats-server")
}

func TestOutsideNATS(t *testing.T) {
	t.Parallel()
	r := render(t, `{nats: {external: {url: "tls://bus:4222", secretKeys: [user.creds]}}}`)
	require.Empty(t, r.names("StatefulSet"))
	require.NotContains(t, r.names("Deployment"), "ops/handover-issuer")

	pod := find[appsv1.Deployment](t, r, "Deployment", "handover-planner").Spec.Template.Spec
	require.Equal(t, []corev1.EnvVar{
		{Name: "NATS_URL", Value: "tls://bus:4222"},
		{Name: "NATS_INBOX_PREFIX", Value: "_INBOX_planner"},
		{Name: "NATS_CREDS", Value: "/etc/handover/nats/user.creds"},
	}, pod.Containers[0].Env)
	require.Equal(t, "handover-nats-planner", pod.Volumes[0].Secret.SecretName)
}

func TestKEDAOwnsThePlannersSize(t *testing.T) {
	t.Parallel()
	r := render(t, `{keda: {enabled: true}}`)
	require.Equal(t, []string{"ops/handover-planner"}, r.names("ScaledObject"))
	require.Nil(t, find[appsv1.Deployment](t, r, "Deployment", "handover-planner").Spec.Replicas)

	scaler := find[unstructured.Unstructured](t, r, "ScaledObject", "handover-planner")
	triggers, _, _ := unstructured.NestedSlice(scaler.Object, "spec", "triggers")
	trigger, _, _ := unstructured.NestedStringMap(triggers[0].(map[string]any), "metadata")
	require.Equal(t, map[string]string{
		"natsServerMonitoringEndpoint": "handover-nats-servers.ops.svc.cluster.local:8222",
		"account":                      "HANDOVER", "stream": "HANDOVER_REQUESTS", "consumer": "planner", "lagThreshold": "10",
	}, trigger)
	require.Contains(t, find[corev1.ConfigMap](t, r, "ConfigMap", "handover-nats").Data["nats.conf"], `http: "0.0.0.0:8222"`)
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`{services: {planer: {replicas: 1}}}`:                 "services.planer: there is no such service",
		`{services: {planner: {replica: 1}}}`:                 "replica",
		`{nats: {replicas: 2}}`:                               "replicas",
		`{nats: {userNamespaces: ["*"]}}`:                     "userNamespaces",
		`{guard: {allowFrom: [10.0.0.0/28]}}`:                 "allowFrom",
		`{peerNamespaces: [a, b]}`:                            "peerNamespaces",
		`{certificates: {lifetime: 90d}}`:                     "lifetime",
		`{keda: {enabled: true}, nats: {external: {url: x}}}`: "KEDA needs nats.external.monitor",
	} {
		_, err := template(t, values)
		require.ErrorContains(t, err, want, values)
	}
}
