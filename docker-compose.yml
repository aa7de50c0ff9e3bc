# A playground: NATS, a Kubernetes cluster with a five-server database in it, and Handover.
#
#   docker compose up --wait
#   docker compose exec shell handover scale store --replicas 3 -n demo
#
# It is for trying things out, and keeps nothing. See docs/playground.md.
name: handover

x-container: &container
  image: handover-playground
  pull_policy: never # the service "kubernetes" builds it
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  volumes: [sandbox:/sandbox:ro]

x-after: &healthy {condition: service_healthy, restart: true}
x-check: &check {interval: 2s, timeout: 10s, retries: 15, start_period: 5m}

x-service: &service
  <<: *container
  depends_on:
    kubernetes: *healthy
    nats: {condition: service_healthy}
    setup: {condition: service_completed_successfully}
  healthcheck: {<<: *check, test: "wget -q -O- http://127.0.0.1:8080/readyz"}

services:
  # The sandbox: a real control plane, and nodes that run pods as processes on this container's loopback.
  kubernetes:
    <<: *container
    build: {context: ., dockerfile: deploy/playground/Dockerfile}
    command: >-
      handover-sandbox up --foreground --dir /sandbox --example jetstream
      --services none --nats-url nats://nats:4222 --api-bind 0.0.0.0
    ports: ["127.0.0.1:${PLAYGROUND_API_PORT:-16443}:16443"]
    volumes: [sandbox:/sandbox]
    healthcheck: {<<: *check, test: test -f /sandbox/env}

  nats:
    <<: *container
    command: nats-server --config /playground/nats.conf
    ports: ["127.0.0.1:${PLAYGROUND_NATS_PORT:-4222}:4222"]
    volumes: [sandbox:/sandbox]
    depends_on: {kubernetes: *healthy}
    healthcheck: {<<: *check, test: "wget -q -O- http://127.0.0.1:8222/healthz"}

  # The name "watcher" leads the API server to any replica of the guard. They share one certificate.
  watcher:
    <<: *service
    command: >-
      handover run watcher --server https://kubernetes:16443 --listen :8080
      --webhook-listen :9443 --webhook-url https://watcher:9443
      --webhook-secret kube-system/handover-guard --planner-user handover-planner

  # The name "allocator" leads the sidecars to any replica. Their node turns 0.0.0.0 into each pod's own address.
  allocator:
    <<: *service
    command: >-
      handover run allocator --server https://kubernetes:16443 --listen :8080
      --sidecar-listen :9444 --sidecar-address allocator:9444 --sidecar-image handover --sdk-host 0.0.0.0
      --tls-authority kube-system/handover-allocator-ca --tls-secret kube-system/handover-allocator-tls

  # The guard tells the planner from other administrators by its name.
  planner:
    <<: *service
    command: >-
      handover run planner --server https://kubernetes:16443 --listen :8080
      --as handover-planner --as-group system:masters

  swap-coordinator:
    <<: *service
    command: >-
      handover run swap-coordinator --server https://kubernetes:16443 --listen :8080
      --replacement-webhook-listen :9443 --replacement-webhook-url https://swap-coordinator:9443
      --replacement-webhook-secret kube-system/handover-replacements

  availability-tracker:
    <<: *service
    command: >-
      handover run availability-tracker --server https://kubernetes:16443 --listen :8080
      --eviction-webhook-listen :9443 --eviction-webhook-url https://availability-tracker:9443
      --eviction-webhook-secret kube-system/handover-evictions

  # The nodes ignore a Job's image.
  node-converter:
    <<: *service
    command: handover run node-converter --server https://kubernetes:16443 --listen :8080 --job-image handover

  # Its drivers dial pods, so it joins their loopback. There each replica takes a free port, which no check could know.
  blacklist-syncer:
    <<: *service
    command: handover run blacklist-syncer
    network_mode: service:kubernetes
    healthcheck: {disable: true}

  # Registers the webhooks, and writes deploy/playground/kubeconfig. It is root only to give that to the checkout's owner.
  setup:
    <<: *container
    command: sh /playground/setup.sh https://127.0.0.1:${PLAYGROUND_API_PORT:-16443} /host
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE]
    volumes: [sandbox:/sandbox:ro, ./deploy/playground:/host:z]
    depends_on: {kubernetes: *healthy}

  # handover, kubectl and nats, within reach of the pods: docker compose exec shell sh
  shell:
    <<: *container
    command: sh /playground/welcome.sh
    network_mode: service:kubernetes
    tmpfs: [/tmp]
    depends_on:
      kubernetes: *healthy
      watcher: {condition: service_healthy}
      planner: {condition: service_healthy}
      swap-coordinator: {condition: service_healthy}
      availability-tracker: {condition: service_healthy}
      allocator: {condition: service_healthy}
      node-converter: {condition: service_healthy}
      blacklist-syncer: {condition: service_started}
    healthcheck: {<<: *check, test: test -f /tmp/ready}

volumes:
  sandbox:
