image:
  # There is no public image: name the one that `make push REGISTRY=...` made.
  repository: handover
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

clusterDomain: cluster.local

# For every service, unless its entry under `services` says otherwise.
defaults:
  enabled: true
  replicas: 2
  logLevel: info
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  env: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # Unless this has a podAntiAffinity, replicas prefer different nodes.
  affinity: {}
  # Default: spread over zones and nodes as far as possible.
  topologySpreadConstraints: []

# What each one may do is in services/<name>.yaml.
services:
  watcher: {}
  planner: {}
  blacklist-syncer: {}
  swap-coordinator: {}
  availability-tracker: {}
  allocator: {}
  # It runs privileged Jobs, so whoever may write the YurtCluster is root on every node.
  node-converter: {enabled: false}

# Groups of namespaces that share one data system, and whose pods a driver may therefore reach:
# [[zone-a, zone-b, zone-c]]
peerNamespaces: []

# The namespaces whose Secrets the blacklist-syncer may read. They must exist. Empty means all.
secretNamespaces: []

guard:
  # Turns a direct scale-down of an adopted StatefulSet into a safe operation.
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt for handover-guard.<namespace>.svc. Default: the watcher makes its own.
  existingSecret: ""
  # Where the API servers' calls come from, as NetworkPolicy peers: [{ipBlock: {cidr: 10.0.0.0/28}}]
  # Nothing else can then reach the webhook. Empty makes no NetworkPolicy.
  allowFrom: []

# The webhook that holds evictions to the AvailabilityBudgets. Its values mean what the guard's do.
evictions:
  enabled: true
  # For handover-evictions.<namespace>.svc.
  existingSecret: ""
  allowFrom: []

# The webhook that keeps a replaced member in its zone, and unstarted until it has its new claims. `replace` needs it.
# Its values mean what the guard's do.
replacements:
  enabled: true
  # For handover-replacements.<namespace>.svc.
  existingSecret: ""
  allowFrom: []

# How many swaps and replacements may run at once in one zone of a namespace. A data system never has more than one.
swapsPerZone: 3

# Narrows the services' patches to the fields that they need, which RBAC cannot.
admissionPolicies:
  enabled: true

crds:
  # Applies this version's CRDs before each install and upgrade. Helm itself only ever creates them.
  upgrade: true

gameServers:
  # The nodes' ports that they are given. Beside Agones, choose a range that it does not use.
  hostPorts: 7000-8000
  # Every game pod carries one, of Handover's image.
  sidecar:
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 128Mi}

# Agones' allocation API, at handover-allocation.<namespace>.svc:443. It is served only if it has clients.
allocationAPI:
  # By the common name of its certificate, the namespaces in which each may allocate. "*" is any name, or any namespace.
  # With issueIn, that namespace gets the certificate in its Secret handover-allocation-<name>. It must exist.
  #   lobby: {namespaces: [games], issueIn: matchmaking}
  clients: {}
  # A Secret in Handover's namespace whose keys hold more authorities to trust clients by, as Agones' allocator-client-ca does.
  clientCASecret: ""
  service:
    type: ClusterIP
    annotations: {}
  # More names and addresses for the allocator's certificate, such as a load balancer's.
  extraHosts: []

# For services.node-converter.
openyurt:
  # Secrets in kube-system, where the Jobs and the tunnel run, for pulling Handover's image and OpenYurt's: [{name: registry}]
  imagePullSecrets: []

# A second, stock kube-scheduler that puts the pods of Packed fleets on the fullest node. `defaults` place it.
packingScheduler:
  enabled: false
  image:
    repository: registry.k8s.io/kube-scheduler
    # Default: the cluster's version.
    tag: ""
  replicas: 2
  # It holds every pod and node of the cluster in memory.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

# The certificates of the chart's NATS servers and of their users, and those of the allocator.
certificates:
  # With false, supply the Secrets yourself.
  issue: true
  # Each is renewed when a third of this is left.
  lifetime: 8760h

# The pods that issue certificates and apply the CRDs.
setup:
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}

nats:
  # Each of these gets a user who can request and follow there and nowhere else, in
  # its Secret handover-nats-user. They must exist.
  userNamespaces: []

  image: nats:2.15.3-alpine
  # 1, 3 or 5. It cannot be changed after the first install.
  replicas: 3
  # A DataCluster for the bus itself, so that `handover retire` moves its servers like any other members.
  dataCluster:
    enabled: true
    # Evict is quicker, if the volumes can follow their pods.
    onRetire: Replace
  storage:
    # Default: the cluster's default class.
    className: ""
    size: 4Gi
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  service:
    type: ClusterIP
    annotations: {}
  # More names and addresses for the servers' certificate, such as a load balancer's.
  extraHosts: []
  # The namespaces that may read the monitoring port, which has no authentication. Empty keeps it inside the pod.
  monitorFrom: []
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # Unless this has a podAntiAffinity, replicas prefer different nodes.
  affinity: {}
  # Default: never two servers more on one node than on another, and over zones as far as possible.
  topologySpreadConstraints: []

  # With a url, the chart brings no NATS and issues no certificates for one.
  external:
    url: ""
    # Which of ca.crt, tls.crt, tls.key and user.creds each Secret handover-nats-<service> holds.
    secretKeys: []
    # For KEDA: HOST:PORT of the monitoring port, and the account that has Handover's streams.
    monitor: ""
    account: HANDOVER

# Sends the services' spans by OTLP. For sampling and the rest, put OTEL_* variables in `defaults.env`.
tracing:
  # Empty is off. http://collector.monitoring:4318, or port 4317 for grpc.
  endpoint: ""
  # http/protobuf or grpc.
  protocol: http/protobuf
  # A Secret in Handover's namespace whose key `headers` holds name=value,name=value.
  headersSecret: ""

# The first two need the Prometheus Operator, and the `labels` by which your Prometheus selects them.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
    # Default: that of your Prometheus.
    interval: ""
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar, which by default looks for the label grafana_dashboard: "1".
  dashboard:
    enabled: false
    labels: {}
    annotations: {}

# Scales each service that has an inbox by its backlog, from its `replicas` up.
keda:
  enabled: false
  # Where KEDA runs. It may read the monitoring port.
  namespace: keda
  maxReplicas: 5
  lagThreshold: 10
