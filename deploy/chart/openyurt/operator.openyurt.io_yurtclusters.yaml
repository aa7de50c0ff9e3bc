---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    handover.dev/openyurt: "true"
  name: yurtclusters.operator.openyurt.io
spec:
  group: operator.openyurt.io
  names:
    kind: YurtCluster
    listKind: YurtClusterList
    plural: yurtclusters
    shortNames:
    - yc
    singular: yurtcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nodes.selected
      name: Selected
      type: integer
    - jsonPath: .status.nodes.converted
      name: Converted
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: YurtCluster says which nodes are OpenYurt's cloud and edge nodes.
          Deleting it reverts them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: YurtClusterSpec is what the nodes are to be.
            properties:
              cloudNodes:
                description: CloudNodes wins for a node that is in both sets.
                properties:
                  excludedNamePattern:
                    type: string
                  excludedNames:
                    items:
                      type: string
                    type: array
                  namePattern:
                    description: 'NamePattern is a regular expression, and is not
                      anchored: edge-1 matches edge-10 too.'
                    type: string
                  names:
                    items:
                      type: string
                    type: array
                  selector:
                    description: |-
                      A node selector represents the union of the results of one or more label queries
                      over a set of nodes; that is, it represents the OR of the selectors represented
                      by the node selector terms.
                    properties:
                      nodeSelectorTerms:
                        description: Required. A list of node selector terms. The
                          terms are ORed.
                        items:
                          description: |-
                            A null or empty node selector term matches no objects. The requirements of
                            them are ANDed.
                            The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                          properties:
                            matchExpressions:
                              description: A list of node selector requirements by
                                node's labels.
                              items:
                                description: |-
                                  A node selector requirement is a selector that contains values, a key, and an operator
                                  that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies
                                      to.
                                    type: string
                                  operator:
                                    description: |-
                                      Represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    type: string
                                  values:
                                    description: |-
                                      An array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. If the operator is Gt or Lt, the values
                                      array must have a single element, which will be interpreted as an integer.
                                      This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchFields:
                              description: A list of node selector requirements by
                                node's fields.
                              items:
                                description: |-
                                  A node selector requirement is a selector that contains values, a key, and an operator
                                  that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies
                                      to.
                                    type: string
                                  operator:
                                    description: |-
                                      Represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    type: string
                                  values:
                                    description: |-
                                      An array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. If the operator is Gt or Lt, the values
                                      array must have a single element, which will be interpreted as an integer.
                                      This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - nodeSelectorTerms
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              driftCheckInterval:
                description: |-
                  DriftCheckInterval has each converted node checked this often, such as 24h.
                  Without it a node is checked after a reboot or a new kubelet version, and on request.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                type: string
              edgeNodes:
                description: NodeSet holds the nodes that a name, the pattern or the
                  selector takes in, and no exclusion leaves out.
                properties:
                  excludedNamePattern:
                    type: string
                  excludedNames:
                    items:
                      type: string
                    type: array
                  namePattern:
                    description: 'NamePattern is a regular expression, and is not
                      anchored: edge-1 matches edge-10 too.'
                    type: string
                  names:
                    items:
                      type: string
                    type: array
                  selector:
                    description: |-
                      A node selector represents the union of the results of one or more label queries
                      over a set of nodes; that is, it represents the OR of the selectors represented
                      by the node selector terms.
                    properties:
                      nodeSelectorTerms:
                        description: Required. A list of node selector terms. The
                          terms are ORed.
                        items:
                          description: |-
                            A null or empty node selector term matches no objects. The requirements of
                            them are ANDed.
                            The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                          properties:
                            matchExpressions:
                              description: A list of node selector requirements by
                                node's labels.
                              items:
                                description: |-
                                  A node selector requirement is a selector that contains values, a key, and an operator
                                  that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies
                                      to.
                                    type: string
                                  operator:
                                    description: |-
                                      Represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    type: string
                                  values:
                                    description: |-
                                      An array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. If the operator is Gt or Lt, the values
                                      array must have a single element, which will be interpreted as an integer.
                                      This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchFields:
                              description: A list of node selector requirements by
                                node's fields.
                              items:
                                description: |-
                                  A node selector requirement is a selector that contains values, a key, and an operator
                                  that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies
                                      to.
                                    type: string
                                  operator:
                                    description: |-
                                      Represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    type: string
                                  values:
                                    description: |-
                                      An array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. If the operator is Gt or Lt, the values
                                      array must have a single element, which will be interpreted as an integer.
                                      This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - nodeSelectorTerms
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              imageRepository:
                description: ImageRepository is where OpenYurt's images are. The default
                  is that of the OpenYurt project.
                type: string
              rollout:
                description: 'Rollout is how a change spreads: one node first, then
                  batches that double.'
                properties:
                  abandonOfflineNodes:
                    description: AbandonOfflineNodes lets a deletion finish without
                      reverting the nodes that are not Ready.
                    type: boolean
                  maxFailures:
                    description: MaxFailures is how many nodes may fail before the
                      rollout halts. A canary never may.
                    format: int32
                    type: integer
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'MaxUnavailable is the largest batch: a number, or
                      a percentage of the nodes that is rounded down to no less than
                      one. The default is 10%.'
                    x-kubernetes-int-or-string: true
                  paused:
                    description: Paused starts no further node.
                    type: boolean
                  soak:
                    description: Soak is how long a batch must stay Ready before the
                      next starts. The default is 90s.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                  timeout:
                    description: Timeout is how long a node's hub, and then its kubelet,
                      may each take to come up before the node rolls back. The default
                      is 5m.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                type: object
              yurtHub:
                description: YurtHub sets up the hub, through which a converted node's
                  kubelet reaches the API server.
                properties:
                  approveCertificates:
                    description: |-
                      ApproveCertificates has Handover approve the serving certificates of the selected nodes' hubs.
                      These are valid for the API server's names inside the cluster. Without it something else must approve them.
                    type: boolean
                  cloud:
                    description: Hub is the hub of one role. A role whose hub is not
                      enabled only labels its nodes.
                    properties:
                      autoRestartNodePod:
                        description: AutoRestartNodePod evicts a node's pods when
                          it gains or loses its hub, so that they learn the API server's
                          new address.
                        type: boolean
                      enabled:
                        description: Enabled is true by default.
                        type: boolean
                      extraArgs:
                        additionalProperties:
                          type: string
                        description: ExtraArgs are flags by name, and override built-in
                          ones. An empty value gives a bare flag.
                        type: object
                      kubeadmConfPath:
                        description: KubeadmConfPath is kubeadm's drop-in for the
                          kubelet. It is never edited.
                        type: string
                      podManifestsPath:
                        description: PodManifestsPath is the kubelet's folder of static
                          pods.
                        type: string
                      repository:
                        description: Repository overrides spec.imageRepository.
                        type: string
                      tag:
                        description: Tag overrides spec.yurtVersion.
                        type: string
                    type: object
                  edge:
                    description: Hub is the hub of one role. A role whose hub is not
                      enabled only labels its nodes.
                    properties:
                      autoRestartNodePod:
                        description: AutoRestartNodePod evicts a node's pods when
                          it gains or loses its hub, so that they learn the API server's
                          new address.
                        type: boolean
                      enabled:
                        description: Enabled is true by default.
                        type: boolean
                      extraArgs:
                        additionalProperties:
                          type: string
                        description: ExtraArgs are flags by name, and override built-in
                          ones. An empty value gives a bare flag.
                        type: object
                      kubeadmConfPath:
                        description: KubeadmConfPath is kubeadm's drop-in for the
                          kubelet. It is never edited.
                        type: string
                      podManifestsPath:
                        description: PodManifestsPath is the kubelet's folder of static
                          pods.
                        type: string
                      repository:
                        description: Repository overrides spec.imageRepository.
                        type: string
                      tag:
                        description: Tag overrides spec.yurtVersion.
                        type: string
                    type: object
                  kubeadmConfPath:
                    description: KubeadmConfPath is kubeadm's drop-in for the kubelet.
                      It is never edited.
                    type: string
                  podManifestsPath:
                    description: PodManifestsPath is the kubelet's folder of static
                      pods.
                    type: string
                type: object
              yurtTunnel:
                description: |-
                  YurtTunnel sets up the tunnel from the API servers to the edge nodes. What is set directly on it
                  holds for the server and the agent, except extraArgs, which are the server's.
                properties:
                  agent:
                    description: Component is what can be set for each of OpenYurt's
                      programs.
                    properties:
                      enabled:
                        description: Enabled is true by default.
                        type: boolean
                      extraArgs:
                        additionalProperties:
                          type: string
                        description: ExtraArgs are flags by name, and override built-in
                          ones. An empty value gives a bare flag.
                        type: object
                      repository:
                        description: Repository overrides spec.imageRepository.
                        type: string
                      tag:
                        description: Tag overrides spec.yurtVersion.
                        type: string
                    type: object
                  enabled:
                    description: Enabled is true by default.
                    type: boolean
                  extraArgs:
                    additionalProperties:
                      type: string
                    description: ExtraArgs are flags by name, and override built-in
                      ones. An empty value gives a bare flag.
                    type: object
                  publicIP:
                    description: PublicIP is where the agents reach the servers. Without
                      it they use a NodePort.
                    type: string
                  publicPort:
                    description: PublicPort goes with PublicIP, and is also opened
                      as a NodePort. The default is 32502.
                    format: int32
                    type: integer
                  repository:
                    description: Repository overrides spec.imageRepository.
                    type: string
                  server:
                    description: TunnelServer is the cloud's end of the tunnel.
                    properties:
                      enabled:
                        description: Enabled is true by default.
                        type: boolean
                      extraArgs:
                        additionalProperties:
                          type: string
                        description: ExtraArgs are flags by name, and override built-in
                          ones. An empty value gives a bare flag.
                        type: object
                      publicIP:
                        description: PublicIP is where the agents reach the servers.
                          Without it they use a NodePort.
                        type: string
                      publicPort:
                        description: PublicPort goes with PublicIP, and is also opened
                          as a NodePort. The default is 32502.
                        format: int32
                        type: integer
                      repository:
                        description: Repository overrides spec.imageRepository.
                        type: string
                      serverCount:
                        description: ServerCount is raised to the number of API servers.
                        format: int32
                        type: integer
                      tag:
                        description: Tag overrides spec.yurtVersion.
                        type: string
                    type: object
                  serverCount:
                    description: ServerCount is raised to the number of API servers.
                    format: int32
                    type: integer
                  tag:
                    description: Tag overrides spec.yurtVersion.
                    type: string
                type: object
              yurtVersion:
                description: YurtVersion is their tag. The default is v1.7.0.
                type: string
            type: object
          status:
            default: {}
            description: YurtClusterStatus reports on the nodes. What was done to
              each is recorded on the Node itself.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failureMessage:
                type: string
              failureReason:
                description: FailureReason and FailureMessage are set while something
                  needs a person.
                type: string
              nodeConditions:
                additionalProperties:
                  description: NodeCondition says whether a node is as the spec says.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      description: ObservedGeneration is the latest generation that
                        the node was as the spec says.
                      format: int64
                      type: integer
                    reason:
                      description: 'Reason is what is asked of the node: CloudNodeConvert,
                        EdgeNodeConvert or NodeRevert.'
                      type: string
                    status:
                      type: string
                  type: object
                description: NodeConditions has up to 250 nodes by name, those in
                  trouble first. `handover get nodes` lists all.
                type: object
              nodes:
                description: NodeCounts counts nodes.
                properties:
                  changing:
                    description: Changing are being converted, upgraded or reverted.
                    format: int32
                    type: integer
                  converted:
                    description: Converted are selected, and as the spec says.
                    format: int32
                    type: integer
                  offline:
                    description: Offline wait until they are Ready.
                    format: int32
                    type: integer
                  pending:
                    description: Pending wait for their turn.
                    format: int32
                    type: integer
                  selected:
                    description: Selected are in one of the sets.
                    format: int32
                    type: integer
                  troubled:
                    description: Troubled have failed, were refused or have drifted.
                    format: int32
                    type: integer
                  unlisted:
                    description: Unlisted have no room in nodeConditions.
                    format: int32
                    type: integer
                required:
                - converted
                - selected
                type: object
              observedGeneration:
                default: -1
                description: ObservedGeneration is -1 until Handover has looked, so
                  that tools do not take a new object for settled.
                format: int64
                type: integer
              operation:
                description: Operation is the id of the rollout that is under way.
                type: string
              phase:
                description: Phase sums up a YurtCluster.
                type: string
              warnings:
                description: Warnings are worth knowing, but stop nothing.
                items:
                  type: string
                type: array
            type: object
        type: object
        x-kubernetes-validations:
        - message: there is one YurtCluster, and it must be named cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
