{{- /* templates/_services.tpl explains the fields. */ -}}
{{- $replacements := .Values.replacements -}}
{{- $namespace := .Release.Namespace -}}
args:
  - --own-namespace={{ $namespace }}
{{- if $replacements.enabled }}
  - --replacement-webhook-listen=:9443
  - --replacement-webhook-service={{ $namespace }}/handover-replacements
  {{- if $replacements.existingSecret }}
  - --replacement-webhook-cert-dir=/etc/handover/webhook
  {{- else }}
  - --replacement-webhook-secret={{ $namespace }}/handover-replacements
  {{- end }}

webhook: {name: handover-replacements, kind: MutatingWebhookConfiguration, values: {{ toJson $replacements }}}

ports:
  - {name: webhook, containerPort: 9443}

{{- if $replacements.existingSecret }}
secrets:
  webhook: {{ quote $replacements.existingSecret }}
{{- else }}
rulesIn:
  {{ quote $namespace }}:
    - {apiGroups: [""], resources: [secrets], resourceNames: [handover-replacements], verbs: [get, update]}
{{- end }}
{{- end }}

rules:
  - {apiGroups: [handover.dev], resources: [dataclusters], verbs: [get, list]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if $replacements.enabled }}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [create, delete]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
  # For a dry run, which shows that the API server calls the webhook.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [handover-replacements]
    verbs: [get, update]
  {{- end }}

limits:
  - apiGroup: apps
    resource: statefulsets
    operations: [CREATE, DELETE]
    # Beside Handover, a pod could otherwise have any service's token or Secret.
    expression: >-
      request.namespace != 'kube-system' &&
      [object == null ? oldObject : object].all(set, set.metadata.?labels[?'handover.dev/stand-in'].orValue('') == set.metadata.name &&
        (request.namespace != '{{ $namespace }}' || set.metadata.name.startsWith('handover-nats-standin-') && [set.spec.template.spec].all(pod,
          !pod.?automountServiceAccountToken.orValue(true) && pod.?serviceAccountName.orValue('') == '' &&
          pod.?volumes.orValue([]).all(volume, has(volume.configMap) || volume.?secret.?secretName.orValue('') == 'handover-nats-server') &&
          (pod.containers + pod.?initContainers.orValue([])).all(container,
            !has(container.envFrom) && container.?env.orValue([]).all(variable, !variable.?valueFrom.?secretKeyRef.hasValue())))))
    message: may make and delete only stand-ins, and beside Handover only the bus's, with no token and no other Secret
  - apiGroup: ""
    resource: pods
    operations: [CREATE, UPDATE]
    expression: >-
      oldObject == null ? request.dryRun :
      [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
        field in ['schedulingGates', 'tolerations'] || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field])) &&
      object.spec.?tolerations.orValue([]).all(toleration, toleration in oldObject.spec.?tolerations.orValue([]) ||
        toleration.?key.orValue('') in ['node.kubernetes.io/unschedulable', 'ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted']) &&
      [object, oldObject].all(pod, pod.metadata.?labels.orValue({}).all(key,
        key == 'handover.dev/serving' || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])) &&
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers
    message: may make no pod, and change nothing of one but its serving label, its scheduling gates and whether it tolerates a cordon

nats:
  publish:
    - handover.ask.blacklist-syncer.compare
    - handover.ask.blacklist-syncer.prove
    - handover.assignment.>
    - handover.partitions.*.*.orders.*
    - handover.partitions.*.*.routing
  subscribe:
    - handover.partitions.*.*.report
    - handover.partitions.*.*.lookup
  read: [HANDOVER_FACTS, HANDOVER_ASSIGNMENTS]
