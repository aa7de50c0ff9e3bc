package chart

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Argo CD runs health checks with gopher-lua too, and without the string and table libraries.
func TestArgoCDHealth(t *testing.T) {
	patch, err := os.ReadFile("../../deploy/argocd/argocd-cm.yaml")
	require.NoError(t, err)
	var config corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(patch, &config))
	for _, kind := range []string{"handover.dev_DataCluster", "handover.dev_AvailabilityBudget", "handover.dev_Fleet", "operator.openyurt.io_YurtCluster"} {
		t.Run(kind, func(t *testing.T) {
			testHealthCheck(t, config.Data["resource.customizations.health."+kind])
		})
	}
}

func testHealthCheck(t *testing.T, script string) {
	const (
		ready    = `{type = "Ready", status = "True", message = "5 members"}`
		notReady = `{type = "Ready", status = "False", message = "moving data"}`
		stalled  = `{type = "Stalled", status = "True", message = "no room"}`
		unseen   = "Progressing: Waiting for Handover to look at it"
	)
	for status, want := range map[string]string{
		`nil`:                       unseen,
		`{observedGeneration = -1}`: unseen,
		`{observedGeneration = 1, conditions = {` + ready + `}}`:                     unseen,
		`{observedGeneration = 2, conditions = {` + ready + `}}`:                     "Healthy: 5 members",
		`{observedGeneration = 2, conditions = {` + notReady + `}}`:                  "Progressing: moving data",
		`{observedGeneration = 2, conditions = {` + notReady + `, ` + stalled + `}}`: "Degraded: no room",
	} {
		vm := lua.NewState(lua.Options{SkipOpenLibs: true})
		t.Cleanup(vm.Close)
		lua.OpenBase(vm)
		require.NoError(t, vm.DoString(`obj = {metadata = {generation = 2}, status = `+status+`}`))
		require.NoError(t, vm.DoString(script))
		health := vm.CheckTable(-1)
		require.Equal(t, want, health.RawGetString("status").String()+": "+health.RawGetString("message").String(), status)
	}
}
