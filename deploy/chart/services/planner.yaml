{{- /* templates/_services.tpl explains the fields. */ -}}
args:
  - --swaps-per-zone={{ .Values.swapsPerZone | default 3 }}
  {{- if not .Values.nats.external.url }}
  - --stream-replicas={{ .Values.nats.replicas }}
  {{- end }}

rules:
  - {apiGroups: [handover.dev], resources: [dataclusters], verbs: [get, list, patch]}
  - {apiGroups: [handover.dev], resources: [dataclusters/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if include "handover.converts" . }}
  - {apiGroups: [operator.openyurt.io], resources: [yurtclusters], verbs: [get, patch]}
  {{- end }}

limits:
  - apiGroup: apps
    resource: statefulsets
    expression: object.spec.template == oldObject.spec.template
    message: may not change a StatefulSet's pod template
  - apiGroup: ""
    resource: pods
    operations: [DELETE]
    expression: >-
      oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'StatefulSet') ||
      'handover.dev/fleet' in oldObject.metadata.?labels.orValue({})
    message: may delete only the pods of StatefulSets and of Fleets
  - apiGroup: ""
    resource: nodes
    expression: >-
      [dyn(object).?spec.orValue({}), dyn(oldObject).?spec.orValue({})].all(spec, spec.all(field,
        field == 'unschedulable' || dyn(object).?spec[?field] == dyn(oldObject).?spec[?field])) &&
      [object, oldObject].all(node,
        node.metadata.?labels.orValue({}).all(key,
          key == 'handover.dev/retired' || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]) &&
        node.metadata.?annotations.orValue({}).all(key,
          key in ['handover.dev/retiring', 'handover.dev/cordoned'] || object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key])) &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers
    message: may change nothing of a node but its cordon and the marks of a retirement
  - apiGroup: ""
    resource: persistentvolumes
    expression: >-
      object.spec.persistentVolumeReclaimPolicy == 'Retain' &&
      [dyn(object.spec), dyn(oldObject.spec)].all(spec, spec.all(field,
        field == 'persistentVolumeReclaimPolicy' || dyn(object.spec)[?field] == dyn(oldObject.spec)[?field]))
    message: may change nothing of a volume but to have it retained
  {{- if include "handover.converts" . }}
  - apiGroup: operator.openyurt.io
    resource: yurtclusters
    # An image or a flag would make it root on the nodes.
    expression: >-
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      [dyn(object).?spec.orValue({}), dyn(oldObject).?spec.orValue({})].all(spec, spec.all(field,
        field in ['cloudNodes', 'edgeNodes'] || dyn(object).?spec[?field] == dyn(oldObject).?spec[?field]))
    message: may change nothing of the YurtCluster but its node sets
  {{- end }}

nats:
  publish:
    - handover.progress.>
    - handover.command.>
    - handover.ask.blacklist-syncer.*
    - handover.ask.swap-coordinator.*
    - handover.ask.availability-tracker.permit
    - handover.ask.availability-tracker.evict
    - handover.ask.availability-tracker.afford
    - handover.ask.node-converter.*
    - $JS.API.STREAM.INFO.*
    - $JS.API.STREAM.CREATE.*
    - $JS.API.STREAM.UPDATE.*
    - $JS.API.STREAM.PURGE.HANDOVER_PROGRESS
    - $JS.API.STREAM.PURGE.HANDOVER_REQUESTS
    - $JS.API.STREAM.MSG.GET.HANDOVER_REQUESTS
    - $JS.API.STREAM.MSG.DELETE.HANDOVER_REQUESTS
  read: [HANDOVER_FACTS, HANDOVER_COMMANDS, HANDOVER_RESULTS, HANDOVER_PROGRESS]
  inbox: HANDOVER_REQUESTS
