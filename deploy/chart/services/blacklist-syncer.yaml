{{- /* templates/_services.tpl explains the fields. */ -}}
args:
  {{- range .Values.peerNamespaces }}
  - --peer-namespaces={{ join "," . }}
  {{- end }}

rules:
  - {apiGroups: [handover.dev], resources: [dataclusters], verbs: [get, list]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
  {{- if not .Values.secretNamespaces }}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- end }}

rulesIn:
  {{- if and .Values.secretNamespaces (include "handover.nats.managed" .) (not (has .Release.Namespace .Values.secretNamespaces)) }}
  {{ quote .Release.Namespace }}:
    - {apiGroups: [""], resources: [secrets], resourceNames: [handover-nats-system], verbs: [get]}
  {{- end }}
  {{- range .Values.secretNamespaces }}
  {{ quote . }}:
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- end }}

limits:
  - apiGroup: ""
    resource: pods
    # With a new owner a pod could be garbage-collected, and with a finalizer it could never go.
    expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers
    message: may not change a pod's spec, labels, owners or finalizers

nats:
  publish:
    - handover.result.blacklist-syncer.>
    - handover.ask.swap-coordinator.partitions.>
  read: [HANDOVER_FACTS, HANDOVER_COMMANDS, HANDOVER_RESULTS]
