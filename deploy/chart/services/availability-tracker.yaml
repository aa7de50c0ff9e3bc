{{- /* templates/_services.tpl explains the fields. */ -}}
{{- $evictions := .Values.evictions -}}
{{- $namespace := .Release.Namespace -}}
args:
  - --own-namespace={{ $namespace }}
{{- if $evictions.enabled }}
  - --eviction-webhook-listen=:9443
  - --eviction-webhook-service={{ $namespace }}/handover-evictions
  {{- if $evictions.existingSecret }}
  - --eviction-webhook-cert-dir=/etc/handover/webhook
  {{- else }}
  - --eviction-webhook-secret={{ $namespace }}/handover-evictions
  {{- end }}

webhook: {name: handover-evictions, kind: ValidatingWebhookConfiguration, values: {{ toJson $evictions }}}

ports:
  - {name: webhook, containerPort: 9443}

# With no bus it still answers "try again". Out of its Service, it would fail every drain.
readyPath: /readyz?exclude=bus

{{- if $evictions.existingSecret }}
secrets:
  webhook: {{ quote $evictions.existingSecret }}
{{- else }}
rulesIn:
  {{ quote $namespace }}:
    - {apiGroups: [""], resources: [secrets], resourceNames: [handover-evictions], verbs: [get, update]}
{{- end }}
{{- end }}

rules:
  - {apiGroups: [handover.dev], resources: [dataclusters, availabilitybudgets, fleets], verbs: [list]}
  - {apiGroups: [apps], resources: [statefulsets, deployments, replicasets, daemonsets], verbs: [get]}
  - {apiGroups: [""], resources: [pods, nodes], verbs: [get]}
  - {apiGroups: [handover.dev], resources: [availabilitybudgets], verbs: [get]}
  - {apiGroups: [handover.dev], resources: [availabilitybudgets/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if $evictions.enabled }}
  # Its dry runs name a pod that does not exist.
  - {apiGroups: [""], resources: [pods/eviction], resourceNames: [probe.handover.dev], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [handover-evictions]
    verbs: [get, update]
  {{- end }}

limits:
  - apiGroup: ""
    resource: pods/status
    # A write of the status can change labels and annotations too.
    expression: >-
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      [dyn(object.status), dyn(oldObject.status)].all(status, status.all(field,
        field == 'conditions' || dyn(object.status)[?field] == dyn(oldObject.status)[?field])) &&
      object.status.?conditions.orValue([]).filter(c, c.type != 'handover.dev/Available') ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != 'handover.dev/Available')
    message: may change nothing of a pod but its condition handover.dev/Available

nats:
  publish:
    - handover.availability.*
    - handover.permit.>
    - handover.ask.blacklist-syncer.may-leave
    - handover.ask.planner.displace
    - handover.ask.allocator.may-leave
    - handover.ask.allocator.would-release
    - handover.result.availability-tracker.>
  read: [HANDOVER_FACTS, HANDOVER_RESULTS, HANDOVER_PROGRESS, HANDOVER_PERMITS]
