{{- /* An upgrade with --reuse-values may have no such values. */}}
{{- $monitoring := default dict .Values.monitoring }}
{{- $metadata := set (include "handover.metadata" (list . "monitoring") | fromYaml) "name" "handover" }}
{{- if dig "podMonitor" "enabled" false $monitoring }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- merge (deepCopy $metadata) (pick $monitoring.podMonitor "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: handover}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: {{ include "handover.services" . | fromYaml | keys | sortAlpha | toJson }}
  podMetricsEndpoints:
    - port: metrics
      # A metric's namespace is that of the operation or the Fleet, and must not be replaced by the pod's.
      honorLabels: true
      {{- with $monitoring.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
{{- if dig "alerts" "enabled" false $monitoring }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge (deepCopy $metadata) (pick $monitoring.alerts "labels") | toYaml | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if dig "dashboard" "enabled" false $monitoring }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (dict "name" "handover-dashboard") (deepCopy $metadata) (pick $monitoring.dashboard "labels" "annotations") (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  handover.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
