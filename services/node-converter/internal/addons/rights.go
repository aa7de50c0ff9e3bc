package addons

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The converter can grant only what the chart has granted it, so a new rule here needs one there.

func hubObjects() []client.Object {
	settings := &corev1.ConfigMap{ObjectMeta: named("yurt-hub-cfg"), Data: map[string]string{"cache_agents": ""}}
	settings.Labels = map[string]string{"openyurt.io/configmap-name": settings.Name}
	return append(grant("yurt-hub", rbacv1.Subject{Kind: rbacv1.GroupKind, APIGroup: rbacv1.GroupName, Name: "system:nodes"},
		[]rbacv1.PolicyRule{
			rule("", "events", "get"),
			rule("", "endpoints", "list", "watch"),
			rule("discovery.k8s.io", "endpointslices", "list", "watch"),
			rule("apps.openyurt.io", "nodepools", "list", "watch"),
		},
		[]rbacv1.PolicyRule{rule("", "configmaps", "list", "watch")},
	), settings)
}

// tunnelRights leave out approving certificates, with which the server could become any user.
func tunnelRights() []client.Object {
	ownSettings, ownServices := rule("", "configmaps", "update"), rule("", "services", "update")
	ownSettings.ResourceNames, ownServices.ResourceNames = []string{tunnelSettings, "yurt-tunnel-nodes"}, []string{internalService}
	lease := rule("coordination.k8s.io", "leases", "get", "update")
	lease.ResourceNames = []string{"tunnel-dns-controller"}
	return append(grant(tunnelServer, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: tunnelServer},
		[]rbacv1.PolicyRule{
			rule("certificates.k8s.io", "certificatesigningrequests", "create", "get", "list", "watch"),
			rule("", "endpoints", "get", "list", "watch"),
			rule("", "services", "get", "list", "watch"),
			rule("", "nodes", "list", "watch"),
			rule("", "pods", "list", "watch"),
		},
		[]rbacv1.PolicyRule{
			rule("", "configmaps", "create", "get", "list", "watch"), ownSettings, ownServices, rule("coordination.k8s.io", "leases", "create"), lease,
		},
	), &corev1.ServiceAccount{ObjectMeta: named(tunnelServer)})
}

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func grant(name string, to rbacv1.Subject, everywhere, inKubeSystem []rbacv1.PolicyRule) []client.Object {
	subjects := []rbacv1.Subject{to}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: everywhere},
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: role("ClusterRole"), Subjects: subjects},
		&rbacv1.Role{ObjectMeta: named(name), Rules: inKubeSystem},
		&rbacv1.RoleBinding{ObjectMeta: named(name), RoleRef: role("Role"), Subjects: subjects},
	}
}
