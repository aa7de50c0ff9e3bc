{{/* The namespaces that may read the monitoring port, separated by commas. */}}
{{- define "handover.nats.monitorFrom" -}}
{{- ternary (list .Values.keda.namespace) list .Values.keda.enabled | concat .Values.nats.monitorFrom | uniq | join "," -}}
{{- end -}}

{{/* Is "true" if the bus is set up for a DataCluster of its own, and else empty. A single server has no peer to hand over to. */}}
{{- define "handover.nats.managed" -}}
{{- $nats := .Values.nats -}}
{{- if and .Values.certificates.issue (not $nats.external.url) (gt (int $nats.replicas) 1) (dig "dataCluster" "enabled" false $nats) }}true{{ end -}}
{{- end -}}

{{- define "handover.nats.domain" -}}
handover-nats-servers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{/* What a server reads only when it starts. */}}
{{- define "handover.nats.server" -}}
server_name: $POD_NAME
listen: "0.0.0.0:4222"
http: "{{ if include "handover.nats.monitorFrom" . }}0.0.0.0{{ else }}127.0.0.1{{ end }}:8222"
# A replica that hangs is dealt its share of the questions until it has missed two of these.
ping_interval: 10s

tls {
  ca_file: "/etc/nats/tls/ca.crt"
  cert_file: "/etc/nats/tls/tls.crt"
  key_file: "/etc/nats/tls/tls.key"
  timeout: 10
  verify_and_map: true
}

jetstream {
  store_dir: "/data"
  sync_interval: always
  # By default this follows the free space, and the streams' limits might not fit after a restart.
  max_file_store: 1TB
}
{{- if gt (int .Values.nats.replicas) 1 }}

cluster {
  name: handover
  listen: "0.0.0.0:6222"
  no_advertise: true
  # A server that lost power sends no reset.
  ping_interval: 3s
  routes: [
    {{- range until (int .Values.nats.replicas) }}
    "tls://handover-nats-{{ . }}.{{ include "handover.nats.domain" $ }}:6222"
    {{- end }}
  ]
  tls {
    ca_file: "/etc/nats/tls/ca.crt"
    cert_file: "/etc/nats/tls/tls.crt"
    key_file: "/etc/nats/tls/tls.key"
    timeout: 10
    # Users' certificates come from the same authority. Without this, any of them could join as a server.
    verify_cert_and_check_known_urls: true
  }
}
{{- end }}

include accounts.conf
{{- end -}}
