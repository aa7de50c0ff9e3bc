---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: dataclusters.handover.dev
spec:
  group: handover.dev
  names:
    categories:
    - handover
    kind: DataCluster
    listKind: DataClusterList
    plural: dataclusters
    shortNames:
    - hdc
    singular: datacluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.statefulSet
      name: StatefulSet
      type: string
    - jsonPath: .status.replicas
      name: Members
      type: integer
    - jsonPath: .status.targetedReplicas
      name: Target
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
    - jsonPath: .status.operation.id
      name: Operation
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: DataCluster adopts a StatefulSet that someone else installed,
          so that its members hand over their data before they leave.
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
            description: DataClusterSpec says which StatefulSet is adopted, and how
              to talk to the data system in it.
            properties:
              driver:
                description: Driver selects the data system and says how to reach
                  it.
                properties:
                  http:
                    description: HTTPDriver manages any application that implements
                      the HTTP contract.
                    properties:
                      path:
                        default: /handover/v1
                        description: Path is the prefix of the contract's endpoints.
                        maxLength: 200
                        pattern: ^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+$
                        type: string
                      port:
                        default: 8080
                        description: Port is where each member serves the contract.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      tokenSecret:
                        description: TokenSecret names a Secret whose "token" is sent
                          as a bearer token.
                        type: string
                    type: object
                  jetstream:
                    description: JetStreamDriver manages a NATS JetStream cluster,
                      version 2.15 or later.
                    properties:
                      credentialsSecret:
                        description: |-
                          CredentialsSecret names a Secret with the "username" and "password" of a user of the system account.
                          For TLS it also holds "ca.crt", and "tls.crt" and "tls.key" if the servers ask for a client certificate.
                        minLength: 1
                        type: string
                      port:
                        default: 4222
                        description: Port is the servers' client port.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      requireCordon:
                        description: |-
                          RequireCordon holds back a server's removal until it has the tag "!jetstream".
                          Only that rules out a stream being created on it in the last milliseconds.
                        type: boolean
                      tlsServerName:
                        description: |-
                          TLSServerName is the name that every server's certificate is valid for.
                          By default it is each pod's own DNS name, as in "store-0.store.demo.svc".
                        maxLength: 253
                        type: string
                    required:
                    - credentialsSecret
                    type: object
                  partitions:
                    description: PartitionsDriver is for an application that lets
                      Handover place its replicas and choose its leaders.
                    properties:
                      leaseSeconds:
                        description: |-
                          LeaseSeconds is how long a member leads without word from Handover, and so about how long a dead one
                          is waited for. A change applies to each member from its next start. The default is 10.
                        format: int32
                        maximum: 600
                        minimum: 1
                        type: integer
                      rebalanceDelaySeconds:
                        description: RebalanceDelaySeconds is how long a member is
                          down before its replicas are rebuilt on others. The default
                          is 300.
                        format: int32
                        minimum: 0
                        type: integer
                      resources:
                        items:
                          description: PartitionedResource is a set of data that is
                            cut into partitions.
                          properties:
                            maxLag:
                              description: MaxLag is the most lag, in the application's
                                own unit, at which a replica may take another's place.
                              format: int64
                              minimum: 0
                              type: integer
                            name:
                              maxLength: 40
                              pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                              type: string
                            partitions:
                              format: int32
                              maximum: 16384
                              minimum: 1
                              type: integer
                              x-kubernetes-validations:
                              - message: cannot be changed, since keys would belong
                                  to other partitions; add another resource
                                rule: self == oldSelf
                            replicas:
                              description: Replicas is the replication factor. Zero
                                deletes the resource's data.
                              format: int32
                              maximum: 7
                              minimum: 0
                              type: integer
                            stateModel:
                              default: LeaderStandby
                              description: StateModel says which states a replica
                                has.
                              enum:
                              - LeaderStandby
                              - OnlineOffline
                              maxLength: 16
                              type: string
                              x-kubernetes-validations:
                              - message: cannot be changed; add another resource
                                rule: self == oldSelf
                            weights:
                              additionalProperties:
                                description: Weight is an amount of capacity.
                                format: int64
                                minimum: 0
                                type: integer
                              description: 'Weights is how much of a member''s handover.dev/capacity
                                one replica uses up, as in {DISK: 10}.'
                              maxProperties: 16
                              type: object
                          required:
                          - name
                          - partitions
                          - replicas
                          type: object
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      throttle:
                        description: Throttle limits the work that Handover starts.
                          Replacing a dead leader is never held back.
                        properties:
                          copiesPerMember:
                            description: CopiesPerMember is how many replicas one
                              member may be building at once. The default is 8.
                            format: int32
                            minimum: 1
                            type: integer
                          partitions:
                            description: Partitions is how many may be in transition
                              at once. The default is 64.
                            format: int32
                            minimum: 1
                            type: integer
                        type: object
                    required:
                    - resources
                    type: object
                    x-kubernetes-validations:
                    - message: a DataCluster can have 16384 partitions in all
                      rule: self.resources.map(r, r.partitions).sum() <= 16384
                  valkey:
                    description: ValkeyDriver manages a Valkey or Redis Cluster whose
                      nodes are all pods of the StatefulSet.
                    properties:
                      credentialsSecret:
                        description: CredentialsSecret names a Secret with a password
                          and, for an ACL user, a "username".
                        type: string
                      passwordKey:
                        description: PasswordKey is the password's key in that Secret.
                          The default is "password".
                        type: string
                      port:
                        default: 6379
                        description: Port is the servers' client port, or their TLS
                          port if tls is set.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      replicasPerShard:
                        description: |-
                          ReplicasPerShard is how many replicas each primary has.
                          If unset, the cluster keeps as many as the primary with the fewest has now.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                      tls:
                        description: ValkeyTLS says how to verify the servers, and
                          what to show them.
                        properties:
                          secret:
                            description: Secret names a Secret with "ca.crt" and,
                              if the servers ask for a client certificate, "tls.crt"
                              and "tls.key".
                            minLength: 1
                            type: string
                          serverName:
                            description: |-
                              ServerName is a name in every server's certificate.
                              The default is each pod's own, as in "valkey-0.valkey.demo.svc".
                            type: string
                        required:
                        - secret
                        type: object
                    type: object
                  yugabyte:
                    description: |-
                      YugabyteDriver manages the tablet servers of a YugabyteDB universe.
                      The defaults suit the official chart with its default naming style.
                    properties:
                      hostTemplate:
                        description: |-
                          HostTemplate is the host under which a pod's tablet server registers, with {pod} and
                          {namespace} filled in. It is needed only where that is neither the pod's DNS name nor its IP.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must contain {pod}, or all pods would have the
                            same host
                          rule: self.contains('{pod}')
                      masterPort:
                        default: 7100
                        description: MasterPort is the masters' RPC port. The masters
                          name every other port themselves.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      masterService:
                        default: yb-masters
                        description: |-
                          MasterService names a Service of this namespace that selects YB-Master pods.
                          With the chart's oldNamingStyle turned off, it is "<full name>-yb-masters".
                        maxLength: 63
                        pattern: ^[a-z]([a-z0-9-]*[a-z0-9])?$
                        type: string
                      tls:
                        description: TLS must be set if the universe has node-to-node
                          encryption.
                        properties:
                          clusterDomain:
                            default: cluster.local
                            description: ClusterDomain ends the pods' DNS names, for
                              which their certificates must be valid.
                            type: string
                          secret:
                            description: |-
                              Secret holds the authority as "ca.crt" or "root.crt", and may hold a client certificate as
                              "tls.crt" and "tls.key" or as "yugabytedb.crt" and "yugabytedb.key".
                            minLength: 1
                            type: string
                          web:
                            description: Web says that the masters' web pages are
                              served over TLS too.
                            type: boolean
                        required:
                        - secret
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of jetstream, yugabyte, valkey, http and
                    partitions
                  rule: '[has(self.jetstream), has(self.yugabyte), has(self.valkey),
                    has(self.http), has(self.partitions)].exists_one(set, set)'
                - message: the kind of driver cannot be changed; delete the DataCluster,
                    which leaves the data alone, and make it again
                  rule: has(self.jetstream) == has(oldSelf.jetstream) && has(self.yugabyte)
                    == has(oldSelf.yugabyte) && has(self.valkey) == has(oldSelf.valkey)
                    && has(self.http) == has(oldSelf.http)
              onEviction:
                description: |-
                  OnEviction is how a member leaves a node that another tool drains. The default is Evict. With Replace,
                  an eviction from a cordoned node starts a replacement, and is told to try again until that is done.
                enum:
                - Replace
                - Evict
                type: string
              onRetire:
                description: |-
                  OnRetire is how a member leaves a node that Handover retires. The default is Replace. Evict is
                  quicker, and is for volumes that can follow their pod: a member whose volumes cannot is still replaced.
                enum:
                - Replace
                - Evict
                type: string
              replicas:
                description: Replicas is the number of members. If unset, whoever
                  writes the StatefulSet owns its size.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              statefulSet:
                description: StatefulSet names a StatefulSet in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed; make another DataCluster for another
                    StatefulSet
                  rule: self == oldSelf
              volumes:
                description: Volumes says what happens to the PersistentVolumeClaims
                  of a member that leaves.
                properties:
                  whenScaled:
                    description: WhenScaled applies to members that were proven empty,
                      and then removed or replaced. The default is Retain.
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
            required:
            - driver
            - statefulSet
            type: object
            x-kubernetes-validations:
            - message: 'onRetire: Evict would be turned into a replacement by onEviction:
                Replace; keep one'
              rule: '!(has(self.onRetire) && self.onRetire == ''Evict'' && has(self.onEviction)
                && self.onEviction == ''Replace'')'
          status:
            default: {}
            description: |-
              DataClusterStatus reports on the cluster. Operation and Intent also hold all
              that is needed to finish an operation whose record on the bus is lost.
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
              intent:
                description: Intent is what Handover wants of the members that it
                  has marked.
                properties:
                  members:
                    description: Members are in the order in which they are dealt
                      with.
                    items:
                      description: MemberIntent is what Handover wants of one member.
                      properties:
                        address:
                          type: string
                        evacuation:
                          description: Evacuation is set on a member that is kept
                            empty outside any resize, and says how that was asked
                            for.
                          type: string
                        foreign:
                          description: Foreign means that someone else had excluded
                            the member already, so the entry is not Handover's to
                            remove.
                          type: boolean
                        goal:
                          description: Goal is the state that a member is to reach.
                          type: string
                        held:
                          format: int64
                          type: integer
                        id:
                          description: ID, Address and Held are what the data system
                            reported before anything was changed.
                          type: string
                        keepVolumes:
                          description: KeepVolumes means that its volumes may hold
                            something, so that they stay whatever the policy says.
                          type: boolean
                        leaving:
                          description: Leaving means that the member is emptied in
                            order to be removed.
                          type: boolean
                        name:
                          description: Name is the name of its pod.
                          type: string
                        operation:
                          description: Operation is the id of the operation that set
                            the goal.
                          type: string
                        partner:
                          description: Partner is the other member of a swap. It goes
                            with the goals Filled, Abandoned and HandedOver.
                          properties:
                            address:
                              type: string
                            assignment:
                              description: Assignment is the driver's note of what
                                the outgoing member had. It is what a twin is held
                                against if that dies.
                              type: string
                            foreign:
                              type: boolean
                            id:
                              type: string
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        returns:
                          description: Returns means that its pod is about to be made
                            again, under the same name and with empty volumes.
                          type: boolean
                        volumes:
                          description: Volumes are the claims that it had when it
                            was proven empty. No others are ever deleted.
                          items:
                            description: Volume identifies a PersistentVolumeClaim.
                            properties:
                              name:
                                type: string
                              uid:
                                description: |-
                                  UID is a type that holds unique ID values, including UUIDs.  Because we
                                  don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                                  intent and helps make sure that UIDs and names do not get conflated.
                                type: string
                            required:
                            - name
                            - uid
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - goal
                      - name
                      - operation
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  revision:
                    description: Revision rises with every change. A command for an
                      older one is not carried out.
                    format: int64
                    type: integer
                type: object
              members:
                description: Members are what the data system last reported.
                items:
                  description: MemberStatus is one member as the data system sees
                    it.
                  properties:
                    holds:
                      description: Holds counts the units of data on it, as in "12
                        streams".
                      type: string
                    id:
                      description: ID is the data system's own name for it.
                      type: string
                    name:
                      description: Name is the name of its pod.
                      type: string
                    role:
                      description: Role is in the data system's own terms.
                      type: string
                    state:
                      description: State is Serving, Draining, Empty, Excluded (by
                        someone else), Filling, Idle (another holds its logical id),
                        Down or Absent.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                default: -1
                description: ObservedGeneration is -1 until Handover has looked, so
                  that tools do not take a new object for settled.
                format: int64
                type: integer
              operation:
                description: Operation is the running operation, or else the last
                  one that changed this cluster.
                properties:
                  firstOrdinal:
                    description: FirstOrdinal is the StatefulSet's first ordinal when
                      the operation began.
                    format: int32
                    type: integer
                  from:
                    description: From and To are the sizes before and after.
                    format: int32
                    type: integer
                  id:
                    type: string
                  identity:
                    description: Identity names the data system. DataClusters with
                      the same one take turns.
                    type: string
                  outcome:
                    description: Outcome is set from PhaseEnding on.
                    properties:
                      message:
                        type: string
                      reason:
                        type: string
                      remedy:
                        type: string
                      state:
                        description: State is succeeded, cancelled or failed.
                        type: string
                    required:
                    - message
                    - state
                    type: object
                  phase:
                    description: Phase is how far an operation has come.
                    type: string
                  source:
                    description: Source is who asked for it.
                    type: string
                  statefulSetUID:
                    description: StatefulSetUID tells the StatefulSet that was planned
                      for from a later one of its name.
                    type: string
                  swap:
                    description: Swap is set for a swap or a replacement.
                    properties:
                      deadlineSeconds:
                        format: int32
                        type: integer
                      hold:
                        type: boolean
                      identity:
                        description: Identity is what a twin must share with the outgoing
                          member.
                        properties:
                          capacity:
                            description: Capacity is the capacity map, with its keys
                              in order.
                            type: string
                          logicalID:
                            type: string
                          zone:
                            type: string
                        required:
                        - logicalID
                        type: object
                      replacement:
                        description: Replacement is what a replacement knows beside
                          its two swaps.
                        properties:
                          claims:
                            description: Claims are the member's claims when the replacement
                              began.
                            items:
                              description: ReplacedClaim is a claim that a replaced
                                member had, and the one that takes its place.
                              properties:
                                attributesClass:
                                  description: AttributesClass is their VolumeAttributesClass.
                                  type: string
                                size:
                                  type: string
                                storageClass:
                                  description: StorageClass and Size are those of
                                    the new claim, and of the stand-in's.
                                  type: string
                                template:
                                  description: Template names the StatefulSet's volume
                                    claim template.
                                  type: string
                                uid:
                                  description: UID and Volume are empty if there was
                                    no such claim.
                                  type: string
                                volume:
                                  type: string
                              required:
                              - size
                              - template
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          node:
                            description: Node is where the member ran, and NodeZone
                              is that node's zone, to which both new pods are pinned.
                            type: string
                          nodeZone:
                            type: string
                          pod:
                            description: Pod is the member's pod that was last proven
                              empty. No other is ever deleted.
                            type: string
                          size:
                            type: string
                          stage:
                            description: ReplacementStage is how far a replacement
                              has come.
                            type: string
                          standIn:
                            description: StandIn names the stand-in's StatefulSet.
                            type: string
                          storageClass:
                            description: StorageClass and Size are those that were
                              asked for.
                            type: string
                        required:
                        - stage
                        - standIn
                        type: object
                      source:
                        description: Source and Twin name the outgoing and the incoming
                          pod. They change places half-way through a replacement.
                        type: string
                      twin:
                        type: string
                      undoing:
                        description: Undoing says why it turns back, if it does.
                        type: string
                    required:
                    - identity
                    - source
                    - twin
                    type: object
                  target:
                    type: string
                  to:
                    format: int32
                    type: integer
                  verb:
                    type: string
                required:
                - from
                - id
                - phase
                - statefulSetUID
                - target
                - to
                - verb
                type: object
              replicas:
                description: Replicas is the StatefulSet's size.
                format: int32
                type: integer
              selector:
                description: Selector matches the StatefulSet's pods. It is set once
                  this DataCluster has adopted it.
                type: string
              slots:
                description: Slots say which pod holds a logical id, wherever a pod
                  from outside the StatefulSet has that id. A swap commits by changing
                  one.
                items:
                  description: Slot is a logical id, and the pod that holds it.
                  properties:
                    logicalID:
                      type: string
                    member:
                      type: string
                  required:
                  - logicalID
                  - member
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              targetedReplicas:
                description: TargetedReplicas is the size that the running operation
                  heads for, or else the present size.
                format: int32
                type: integer
              warnings:
                description: Warnings are worth knowing, but stop nothing.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
