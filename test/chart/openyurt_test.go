package chart

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	shipped "github.com/handover-dev/handover/deploy/chart"
)

func TestNothingOfOpenYurtIsThereByDefault(t *testing.T) {
	t.Parallel()
	output, err := template(t, `{}`)
	require.NoError(t, err)
	require.NotContains(t, output, "openyurt")
	require.NotContains(t, output, "handover-node-converter")
}

func TestTheNodeConverter(t *testing.T) {
	t.Parallel()
	r := render(t, `{services: {node-converter: {enabled: true}}, image: {tag: "1"}, openyurt: {imagePullSecrets: [{name: mirror}]}}`)
	require.Subset(t, find[appsv1.Deployment](t, r, "Deployment", "handover-node-converter").Spec.Template.Spec.Containers[0].Args,
		[]string{"--job-image=handover:1", "--job-pull-secret=mirror"})
	require.Equal(t, []string{"setup", "openyurt"}, find[batchv1.Job](t, r, "Job", "handover-crds").Spec.Template.Spec.InitContainers[0].Args)

	checked, err := shipped.Rules()
	require.NoError(t, err)
	rules := find[rbacv1.ClusterRole](t, r, "ClusterRole", "handover-node-converter").Rules
	require.Equal(t, rules, checked["node-converter"])
	for _, rule := range append(rules, find[rbacv1.Role](t, r, "Role", "handover-node-converter").Rules...) {
		require.NotContains(t, rule.Resources, "secrets")
		require.NotContains(t, rule.Verbs, "escalate")
		require.NotContains(t, rule.Verbs, "bind")
	}
}

func TestOnlyThePlannerGivesANodeItsTurn(t *testing.T) {
	t.Parallel()
	b := startBus(t, `{nats: {replicas: 1, userNamespaces: [demo]}, services: {node-converter: {enabled: true}}}`)
	for _, name := range []string{"admin", "namespace-demo", "watcher", "planner", "node-converter"} {
		u := b.as(t, name)
		for subject, allowed := range map[string]string{
			"handover.command.node-converter._.node-1":    "planner",
			"handover.ask.node-converter.recheck":         "planner",
			"handover.request._.convert":                  "admin",
			"handover.claim.node-converter.node._.node-1": "node-converter",
		} {
			require.Equal(t, allowed == name, u.mayPublish(t, subject), "%s publishes %s", name, subject)
		}
	}
}
