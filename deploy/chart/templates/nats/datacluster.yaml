{{- $served := include "handover.nats.managed" . }}
{{- range list "watcher" "planner" "blacklist-syncer" }}{{ $served = and $served (dig . "enabled" $.Values.defaults.enabled $.Values.services) }}{{ end }}
{{- /* Running servers take a minute to learn of a new user. Until then it would be Stalled, on which `helm upgrade --wait` fails. */}}
{{- with lookup "v1" "ConfigMap" .Release.Namespace "handover-nats" }}{{ $served = and $served (contains "CN=system" (index .data "accounts.conf")) }}{{ end }}
{{- if $served }}
# With this, retiring a node replaces its server of the bus, which keeps its quorum and leaves no volume behind.
apiVersion: handover.dev/v1alpha1
kind: DataCluster
metadata: {{- include "handover.metadata" (list . "nats") | nindent 2 }}
spec:
  statefulSet: handover-nats
  driver:
    jetstream:
      credentialsSecret: handover-nats-system
      tlsServerName: handover-nats.{{ .Release.Namespace }}.svc
  {{- $replaces := and .Values.replacements.enabled (dig "swap-coordinator" "enabled" .Values.defaults.enabled .Values.services) }}
  onRetire: {{ if $replaces }}{{ .Values.nats.dataCluster.onRetire }}{{ else }}Evict{{ end }}
  volumes: {whenScaled: Delete}
{{- end }}
