{{- if and .Values.certificates.issue (not .Values.nats.external.url) }}
{{- $home := .Release.Namespace }}
{{- $service := printf "handover-nats.%s.svc" $home }}
{{- $hosts := list $service (print $service "." .Values.clusterDomain) (print "*." (include "handover.nats.domain" .)) "localhost" "127.0.0.1" }}

{{- $authority := dict "namespace" $home "name" "handover-nats-ca" }}
{{- $orders := list (dict "namespace" $home "name" "handover-nats-server" "commonName" "server" "hosts" (concat $hosts .Values.nats.extraHosts)) }}
{{- range include "handover.services" . | fromYaml | keys | sortAlpha | concat (list "admin") }}
{{- $orders = append $orders (dict "namespace" $home "name" (print "handover-nats-" .) "commonName" .) }}
{{- end }}
{{- if include "handover.nats.managed" . }}
{{- $orders = append $orders (dict "namespace" $home "name" "handover-nats-system" "commonName" "system") }}
{{- end }}
{{- range .Values.nats.userNamespaces }}
{{- $orders = append $orders (dict "namespace" . "name" "handover-nats-user" "commonName" (print "namespace-" .)) }}
{{- end }}

{{- /* The Secrets are made empty, so that the issuer needs rights to them alone. */}}
{{- $secretsIn := dict }}
{{- range prepend $orders $authority }}
{{- $_ := set $secretsIn .namespace (append (default list (get $secretsIn .namespace)) .name) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "handover.labels" (list $ "issuer") | nindent 4 }}
  {{- if eq .name $authority.name }}
  # The certificates that users hold outlast a reinstall.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
  {{- end }}
{{- end }}
{{- range $namespace, $names := $secretsIn }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $names "verbs" (list "get" "update") }}
---
{{ include "handover.grant" (dict "root" $ "component" "issuer" "namespace" $namespace "rules" (list $rule)) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "handover.metadata" (list . "issuer") | nindent 2 }}
---
{{- $config := dict "authority" $authority "lifetime" .Values.certificates.lifetime "certificates" $orders | toYaml }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "handover.metadata" (list . "issuer") | nindent 2 }}
data:
  issuer.yaml: | {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "handover.metadata" (list . "issuer") | nindent 2 }}
spec:
  # One is enough: a renewal is due long before anything expires.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "handover.selector" "issuer" | nindent 6 }}
  template:
    metadata: {{- include "handover.podMetadata" (list "issuer" .Values.defaults (dict "checksum/config" (sha256sum $config))) | nindent 6 }}
    spec:
      serviceAccountName: handover-issuer
      {{- include "handover.pod" (list . "issuer" .Values.defaults) | nindent 6 }}
      containers:
        - name: issuer
          {{- include "handover.container" . | nindent 10 }}
          args: [setup, certificates, /etc/handover/issuer.yaml]
          resources: {{- toYaml .Values.setup.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/handover, readOnly: true}
      volumes:
        - name: config
          configMap: {name: handover-issuer}
{{- end }}
