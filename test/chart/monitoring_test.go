package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/handover-dev/handover/test/internal/programs"
)

const observed = `{
  tracing: {endpoint: "http://collector:4317", protocol: grpc, headersSecret: otlp},
  monitoring: {
    podMonitor: {enabled: true, labels: {release: prometheus}, interval: 15s},
    alerts: {enabled: true, labels: {role: rules}},
    dashboard: {enabled: true, annotations: {grafana_folder: Platform}}}}`

// operated is what the test needs of the Prometheus Operator's kinds.
type operated[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

type podMonitorSpec struct {
	Selector  metav1.LabelSelector `json:"selector"`
	Endpoints []struct {
		Port        string `json:"port"`
		HonorLabels bool   `json:"honorLabels"`
		Interval    string `json:"interval"`
	} `json:"podMetricsEndpoints"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func TestMonitoringIsOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	for _, values := range []string{`{}`, `{tracing: null, monitoring: null}`} {
		output, err := template(t, values)
		require.NoError(t, err)
		require.NotRegexp(t, "OTEL_|monitoring.coreos.com|handover-dashboard", output)
	}
	_, err := template(t, `{tracing: {endpoint: "collector:4317"}}`)
	require.ErrorContains(t, err, "https?://")
}

func TestMonitoring(t *testing.T) {
	t.Parallel()
	r := render(t, observed)

	t.Run("each service is traced and scraped", func(t *testing.T) {
		monitor := find[operated[podMonitorSpec]](t, r, "PodMonitor", "handover")
		require.Equal(t, "prometheus", monitor.Labels["release"])
		require.True(t, monitor.Spec.Endpoints[0].HonorLabels)
		scraped, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
		require.NoError(t, err)
		require.False(t, scraped.Matches(labels.Set(find[appsv1.StatefulSet](t, r, "StatefulSet", "handover-nats").Spec.Template.Labels)))
		for _, service := range services {
			pod := find[appsv1.Deployment](t, r, "Deployment", "handover-"+service).Spec.Template
			require.True(t, scraped.Matches(labels.Set(pod.Labels)), service)
			require.Equal(t, pod.Spec.Containers[0].Ports[0].Name, monitor.Spec.Endpoints[0].Port)
			require.Subset(t, pod.Spec.Containers[0].Env, []corev1.EnvVar{
				{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: "http://collector:4317"},
				{Name: "OTEL_EXPORTER_OTLP_PROTOCOL", Value: "grpc"},
				{Name: "OTEL_EXPORTER_OTLP_HEADERS", ValueFrom: &corev1.EnvVarSource{
					SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "otlp"}, Key: "headers"},
				}},
			})
		}
	})

	t.Run("the alerts fire when they should", func(t *testing.T) {
		alerts := find[operated[ruleFile]](t, r, "PrometheusRule", "handover")
		require.Equal(t, "rules", alerts.Labels["role"])
		require.NotContains(t, alerts.Labels, "release")
		cases, err := os.ReadFile("testdata/alerts_test.yaml")
		require.NoError(t, err)
		for _, rule := range alerts.Spec.Groups[0].Rules {
			require.Contains(t, string(cases), "alertname: "+rule.Alert+"\n", "no test has it fire")
		}
		dir := checkRules(t, alerts.Spec)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "cases.yaml"), cases, 0o600))
		promtool(t, dir, "test", "rules", "cases.yaml")
	})

	t.Run("the dashboard's queries are PromQL", func(t *testing.T) {
		config := find[corev1.ConfigMap](t, r, "ConfigMap", "handover-dashboard")
		require.Equal(t, "1", config.Labels["grafana_dashboard"])
		require.Equal(t, "Platform", config.Annotations["grafana_folder"])
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		require.NoError(t, json.Unmarshal([]byte(config.Data["handover.json"]), &dashboard))
		queries, grafana := ruleGroup{Name: "dashboard"}, strings.NewReplacer("$__rate_interval", "1m", "$__range", "3h")
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				queries.Rules = append(queries.Rules, rule{Alert: fmt.Sprint("Query", len(queries.Rules)), Expr: grafana.Replace(target.Expr)})
			}
		}
		require.NotEmpty(t, queries.Rules)
		checkRules(t, ruleFile{Groups: []ruleGroup{queries}})
	})
}

// checkRules returns the folder in which it has left them, as alerts.yaml.
func checkRules(t *testing.T, rules ruleFile) (dir string) {
	dir = t.TempDir()
	encoded, err := json.MarshalIndent(rules, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "alerts.yaml"), encoded, 0o600))
	promtool(t, dir, "check", "rules", "alerts.yaml")
	return dir
}

func promtool(t *testing.T, dir string, args ...string) {
	t.Helper()
	path, err := programs.Promtool(t.Context())
	if errors.Is(err, programs.ErrNotAvailable) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
