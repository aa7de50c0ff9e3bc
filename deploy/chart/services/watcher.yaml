{{- /* templates/_services.tpl explains the fields. */ -}}
{{- $guard := .Values.guard -}}
{{- $namespace := .Release.Namespace -}}
{{- if $guard.enabled }}
args:
  - --webhook-listen=:9443
  - --webhook-service={{ $namespace }}/handover-guard
  - --webhook-configuration=handover-guard
  - --planner-user=system:serviceaccount:{{ $namespace }}:handover-planner
  - --own-namespace={{ $namespace }}
  {{- if $guard.existingSecret }}
  - --webhook-cert-dir=/etc/handover/webhook
  {{- else }}
  - --webhook-secret={{ $namespace }}/handover-guard
  {{- end }}

webhook: {name: handover-guard, kind: MutatingWebhookConfiguration, values: {{ toJson $guard }}}

ports:
  - {name: webhook, containerPort: 9443}

{{- if $guard.existingSecret }}
secrets:
  webhook: {{ quote $guard.existingSecret }}
{{- else }}
rulesIn:
  {{ quote $namespace }}:
    - {apiGroups: [""], resources: [secrets], resourceNames: [handover-guard], verbs: [get, update]}
{{- end }}

limits:
  - apiGroup: apps
    resource: statefulsets
    expression: request.dryRun
    message: may write to a StatefulSet only in a dry run
{{- end }}

rules:
  - {apiGroups: [handover.dev], resources: [dataclusters, availabilitybudgets, fleets], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [statefulsets, deployments, replicasets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, nodes], verbs: [get, list, watch]}
  {{- if include "handover.converts" . }}
  - {apiGroups: [operator.openyurt.io], resources: [yurtclusters], verbs: [get, list, watch]}
  {{- end }}
  {{- if $guard.enabled }}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [handover-guard]
    verbs: [get, update]
  {{- end }}

nats:
  publish:
    - handover.fact.>
    {{- if $guard.enabled }}
    - handover.request.*.scale
    {{- end }}
  read:
    - HANDOVER_FACTS
    {{- if $guard.enabled }}
    - HANDOVER_PROGRESS
    {{- end }}
