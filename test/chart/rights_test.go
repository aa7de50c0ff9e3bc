package chart

import (
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	shipped "github.com/handover-dev/handover/deploy/chart"
)

func TestDoctorChecksTheRolesThatHelmRenders(t *testing.T) {
	t.Parallel()
	checked, err := shipped.Rules()
	require.NoError(t, err)
	usual := render(t, `{}`)
	least := render(t, `{guard: {enabled: false}, evictions: {enabled: false}, replacements: {enabled: false}, secretNamespaces: [a]}`)
	for _, service := range services {
		require.Subset(t, find[rbacv1.ClusterRole](t, usual, "ClusterRole", "handover-"+service).Rules, checked[service])
		require.Equal(t, find[rbacv1.ClusterRole](t, least, "ClusterRole", "handover-"+service).Rules, checked[service],
			"if %s has optional rights, switch them off above", service)
	}
}

// It does so after a conflict, to learn whether its decision still stands.
func TestThePlannerMayReadOneDataCluster(t *testing.T) {
	t.Parallel()
	rule := find[rbacv1.ClusterRole](t, render(t, `{}`), "ClusterRole", "handover-planner").Rules[0]
	require.Contains(t, rule.Resources, "dataclusters")
	require.Contains(t, rule.Verbs, "get")
}

func TestTheSyncerMayOnlyAnnotatePods(t *testing.T) {
	t.Parallel()
	policy := find[admissionv1.ValidatingAdmissionPolicy](t, render(t, `{}`), "ValidatingAdmissionPolicy", "handover-blacklist-syncer-pods")
	for _, field := range []string{"spec", "metadata.?labels", "metadata.?ownerReferences", "metadata.?finalizers"} {
		require.Contains(t, policy.Spec.Validations[0].Expression, "object."+field+" == oldObject."+field)
	}
}

func TestTheGuardCanBeClosedToAllButTheAPIServers(t *testing.T) {
	t.Parallel()
	require.NotContains(t, render(t, `{}`).names("NetworkPolicy"), "ops/handover-guard")

	r := render(t, `{guard: {allowFrom: [{ipBlock: {cidr: 10.0.0.0/28}}]}}`)
	policy := find[networkingv1.NetworkPolicy](t, r, "NetworkPolicy", "handover-guard").Spec
	require.Equal(t, "watcher", policy.PodSelector.MatchLabels["app.kubernetes.io/component"])
	port := func(name string) []networkingv1.NetworkPolicyPort {
		return []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromString(name))}}
	}
	require.Equal(t, []networkingv1.NetworkPolicyIngressRule{
		{Ports: port("metrics")},
		{Ports: port("webhook"), From: []networkingv1.NetworkPolicyPeer{{IPBlock: &networkingv1.IPBlock{CIDR: "10.0.0.0/28"}}}},
	}, policy.Ingress)
}
