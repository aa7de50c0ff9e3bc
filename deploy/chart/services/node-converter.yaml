{{- /* templates/_services.tpl explains the fields. */ -}}
args:
  - --job-image={{ include "handover.image" . }}
  - --job-pull-policy={{ .Values.image.pullPolicy }}
  {{- range .Values.openyurt.imagePullSecrets }}
  - --job-pull-secret={{ .name }}
  {{- end }}

rules:
  - {apiGroups: [operator.openyurt.io], resources: [yurtclusters], verbs: [get, patch]}
  - {apiGroups: [operator.openyurt.io], resources: [yurtclusters/status], verbs: [update]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [yurtclusters.operator.openyurt.io], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [yurt-manager, yurt-operator-manager], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
  - {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [kubernetes.io/kubelet-serving], verbs: [approve]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [create]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], resourceNames: [yurt-hub, yurt-tunnel-server], verbs: [get, update, delete]}
  # It grants these to the hubs and the tunnel. Holding them spares it escalate and bind, with which it could grant anything.
  - {apiGroups: [""], resources: [events, endpoints, services], verbs: [get]}
  - {apiGroups: [""], resources: [endpoints, services, nodes, pods], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [apps.openyurt.io], resources: [nodepools], verbs: [list, watch]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create, get, list, watch]}

{{- $names := list "yurt-hub" "yurt-hub-cfg" "yurt-tunnel-server" "yurt-tunnel-server-cfg" "yurt-tunnel-agent" "x-tunnel-server-svc" "x-tunnel-server-svc-nodeport" "x-tunnel-server-internal-svc" }}

rulesIn:
  kube-system:
    - {apiGroups: [batch], resources: [jobs], verbs: [get, create, delete, deletecollection]}
    {{- range $group, $resources := dict "" (list "configmaps" "services" "serviceaccounts") "apps" (list "daemonsets" "deployments") "rbac.authorization.k8s.io" (list "roles" "rolebindings") }}
    - {apiGroups: [{{ quote $group }}], resources: {{ toJson $resources }}, verbs: [create]}
    - {apiGroups: [{{ quote $group }}], resources: {{ toJson $resources }}, resourceNames: {{ toJson $names }}, verbs: [get, update, delete]}
    {{- end }}
    # For granting, as above.
    - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [yurt-tunnel-nodes], verbs: [update]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tunnel-dns-controller], verbs: [get, update]}

limits:
  - apiGroup: ""
    resource: nodes
    expression: >-
      object.spec == oldObject.spec &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      [object, oldObject].all(node,
        node.metadata.?labels.orValue({}).all(key,
          key == 'openyurt.io/is-edge-worker' || object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]) &&
        node.metadata.?annotations.orValue({}).all(key,
          key in ['handover.dev/yurt', 'handover.dev/yurt-trouble'] || object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
    message: may change nothing of a node but its edge-worker label and Handover's record
  - apiGroup: operator.openyurt.io
    resource: yurtclusters
    expression: object.metadata.generation == oldObject.metadata.generation
    message: may not change the YurtCluster's spec
  - apiGroup: batch
    resource: jobs
    operations: [CREATE, DELETE]
    expression: >-
      request.operation == 'DELETE' ? 'handover.dev/openyurt' in oldObject.metadata.?labels.orValue({}) :
      [object.spec.template.spec].all(pod,
        has(pod.nodeName) && !pod.?automountServiceAccountToken.orValue(true) &&
        pod.?volumes.orValue([]).all(v, has(v.hostPath) || has(v.emptyDir)) &&
        pod.containers.all(c, c.image == '{{ include "handover.image" . }}' && c.command[0] == '/handover' && c.command[1] == 'node-host') &&
        pod.?initContainers.orValue([]).all(c, !c.?securityContext.?privileged.orValue(false) && c.?volumeMounts.orValue([]).all(m, m.name == 'stage')) &&
        (pod.containers + pod.?initContainers.orValue([])).all(c, !has(c.envFrom) && c.?env.orValue([]).all(e, !has(e.valueFrom))))
    message: may only run Handover's host step, on one node and with no token or Secret, and delete those Jobs
  - apiGroup: certificates.k8s.io
    resource: certificatesigningrequests/approval
    expression: object.spec.username.startsWith('system:node:')
    message: may approve only what a node has asked for
  {{- range list "daemonsets" "deployments" }}
  - apiGroup: apps
    resource: {{ . }}
    operations: [CREATE, UPDATE]
    expression: >-
      object.metadata.name in ['yurt-tunnel-server', 'yurt-tunnel-agent'] &&
      object.spec.template.spec.?serviceAccountName.orValue('') in ['', 'yurt-tunnel-server'] &&
      object.spec.template.spec.?volumes.orValue([]).all(v, has(v.hostPath))
    message: may run only the tunnel
  {{- end }}
  {{- range list "clusterrolebindings" "rolebindings" }}
  - apiGroup: rbac.authorization.k8s.io
    resource: {{ . }}
    operations: [CREATE, UPDATE]
    expression: >-
      object.metadata.name == object.roleRef.name && object.?subjects.orValue([]).all(s,
        object.roleRef.name == 'yurt-hub' ? s.kind == 'Group' && s.name == 'system:nodes' :
        object.roleRef.name == 'yurt-tunnel-server' && s.kind == 'ServiceAccount' && s.namespace == 'kube-system' && s.name == 'yurt-tunnel-server')
    message: may grant rights only to the nodes' hubs and the tunnel
  {{- end }}

nats:
  read: [HANDOVER_FACTS, HANDOVER_COMMANDS, HANDOVER_PROGRESS]
