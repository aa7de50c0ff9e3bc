{{- if .Values.crds.upgrade }}
{{- /* Not on a rollback: an older CRD would drop fields that are in use. */}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $names := list }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $names = append $names ($.Files.Get $path | fromYaml).metadata.name }}
{{- end }}
{{- $verbs := list "create" "patch" }}
{{- if include "handover.converts" . }}
{{- $names = append $names "yurtclusters.operator.openyurt.io" }}
{{- $verbs = append $verbs "get" }}
{{- end }}
{{- $rule := dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" $names "verbs" $verbs }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "handover.metadata" (list . "crds") | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
---
{{ include "handover.grant" (dict "root" . "component" "crds" "rules" (list $rule) "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "handover.metadata" (list . "crds") | nindent 2 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata: {{- include "handover.podMetadata" (list "crds" .Values.defaults dict) | nindent 6 }}
    spec:
      serviceAccountName: handover-crds
      restartPolicy: Never
      {{- include "handover.pod" (list . "crds" .Values.defaults) | nindent 6 }}
      {{- if include "handover.converts" . }}
      # It fails if the cluster has someone else's CRD of that name, before anything is changed.
      initContainers:
        - name: openyurt
          {{- include "handover.container" . | nindent 10 }}
          args: [setup, openyurt]
          resources: {{- toYaml .Values.setup.resources | nindent 12 }}
      {{- end }}
      containers:
        - name: crds
          {{- include "handover.container" . | nindent 10 }}
          args: [setup, crds]
          resources: {{- toYaml .Values.setup.resources | nindent 12 }}
{{- end }}
