# Every shell block of README.md and docs/, by page. `make test` fails if one is missing here.
#
#   starts    how the block begins
#
# A block that is not run has one of these:
#
#   needs     what a sandbox lacks
#   runBy     what runs the same commands already
#
# TestManual in test/faults runs the others with bash -e, in an empty folder. Each gets a namespace, which is
# its kubeconfig's and stands in for the word demo.
#
#   examples  are loaded first
#   sandbox   "alone" if it changes more than its namespace; "its own" if it starts one, from the checkout
#   tools     must be on PATH, or it is skipped
#   twin      is brought for a member
#   before    prepares, in the same shell
#   replace   fills in placeholders, and bounds commands that would never end
#   after     shows the outcome
#   prints    is a pattern that the output of all three must match

README.md:
  - starts: handover scale store
    examples: [jetstream]
    after: &size kubectl get statefulset store -o jsonpath='size {.spec.replicas}'
    prints: (?s)\(dry run\).*size 3
  - {starts: make demo, runBy: .ci/run}

docs/agones.md:
  - starts: handover import
    before: |
      echo '{apiVersion: agones.dev/v1, kind: Fleet, metadata: {name: arena},
        spec: {replicas: 1, template: {spec: {template: {spec: {containers: [{name: game, image: arena}]}}}}}}' >fleet.yaml
      echo '{apiVersion: autoscaling.agones.dev/v1, kind: FleetAutoscaler, metadata: {name: arena},
        spec: {fleetName: arena, policy: {type: Buffer, buffer: {bufferSize: 1, maxReplicas: 2}}}}' >autoscaler.yaml
    prints: fleet.handover.dev/arena created
  - starts: bin/handover-sandbox up
    sandbox: its own
    tools: [nc, jq]
    before: make build
    replace:
      ADDRESS PORT: >-
        $(handover get servers -n demo -o json | jq -r '.items[] | select(.state == "Allocated") | "\(.address) \(.ports[0].port)"')
    prints: 'arena-\w+ \w+: hello'
  - {starts: go test, runBy: make bench}
  - {starts: curl --cacert, needs: a Service's name and the chart's certificates}

docs/autoscaling.md:
  - {starts: helm upgrade, needs: &chart the chart installed on real kubelets}
  - {starts: aws, needs: an AWS account}
  - {starts: gcloud, needs: a Google Cloud account}
  - {starts: az, needs: an Azure account}

docs/availability.md:
  - starts: kubectl apply
    # kubectl wait fails at once if no pod is there yet, which only a script is quick enough to meet.
    replace: {kubectl wait: kubectl wait --for=create -n demo pods -l app=broker && kubectl wait --timeout=2m, nats sub: nats sub --count 3}
    prints: '"available":true'

docs/budgets.md:
  - starts: kubectl get availabilitybudgets
    sandbox: alone
    before: &web |
      kubectl apply -f - <<END
      {apiVersion: handover.dev/v1alpha1, kind: AvailabilityBudget, metadata: {name: web},
        spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1, minReadySeconds: 30}}
      END
      kubectl apply -f - <<END
      {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {replicas: 3, selector: {matchLabels: {app: web}},
        template: {metadata: {labels: {app: web}}, spec: {nodeName: node-2, containers: [{name: web, image: web}]}}}}
      END
      kubectl wait --timeout=2m statefulset/web --for=jsonpath={.status.readyReplicas}=3
      kubectl wait --timeout=2m availabilitybudget/web --for=condition=Ready
    replace: {kubectl drain node-2: kubectl drain node-2 --timeout 8s || true}
    prints: (?s)MAX UNAVAILABLE.*budget web needs 2 available
  - starts: kubectl delete pod web-0
    sandbox: alone
    before: *web
    prints: '"handover-evictions" deleted'

docs/cli.md:
  - starts: id=$(handover scale
    examples: [jetstream]
    tools: [jq]
    prints: (?m)^succeeded$
  - starts: ln -s handover
    before: ln -s "$(command -v handover)" handover; PATH=$PWD:$PATH
    after: kubectl handover version; complete -p handover
    prints: (?s)handover \S+\n.*__start_handover

docs/drivers/partitions.md:
  - {starts: go test, needs: &quiet a quiet machine for a long time}

docs/drivers/valkey.md:
  - {starts: make bench, needs: *quiet}
  - {starts: go test, runBy: make test}

docs/drivers/yugabyte.md:
  - {starts: handover run, needs: a namespace for each zone; make test runs a syncer with such peers}
  - starts: kubectl annotate
    examples: [yugabyte]
    after: kubectl wait --timeout=3m pod/yb-tserver-4 --for='jsonpath={.metadata.annotations.yb\.com/synced}'
    prints: pod/yb-tserver-4 condition met
  - starts: handover get members
    examples: [yugabyte]
    prints: (?s)yb-tserver-4.*\(dry run\)

docs/events.md:
  - starts: nats pub
    examples: [jetstream]
    replace: {nats sub: nats sub --count 2}
    prints: (?s)progress.accepted.v1.*progress.(planned|waiting).v1
  - starts: nats request
    examples: [fleet]
    prints: '"outcome":"allocated"'
  - {starts: cd deploy/examples/javascript, runBy: make test}
  - starts: nats sub --all 'handover.dead
    before: nats pub --jetstream handover.request.demo.scale nonsense
    replace: {nats sub: nats sub --count 1}
    prints: dev.handover.dead.v1

docs/fleets.md:
  - starts: kubectl wait fleet/arena
    examples: [fleet]
    prints: (?s)"outcome".."allocated".*Allocated
  - {starts: make bench-allocator, needs: *quiet}

docs/guard.md:
  - starts: kubectl scale statefulset
    examples: [jetstream]
    prints: StatefulSet store is held at 5, and operation \S+ takes it safely to 3
  - starts: kubectl patch statefulset
    examples: [jetstream]
    after: *size
    prints: size 3

docs/install.md:
  - {starts: make push, needs: a registry and real kubelets}
  - {starts: mkdir -p, needs: *chart}
  - {starts: helm template, tools: [helm], prints: CN=planner}
  - {starts: helm show crds, sandbox: alone, tools: [helm], prints: dataclusters.handover.dev serverside-applied}
  - starts: kubectl -n argocd
    before: kubectl create namespace argocd; kubectl -n argocd create configmap argocd-cm
    prints: configmap/argocd-cm patched
  - {starts: handover doctor --uninstall, needs: *chart}

docs/limits.md:
  - {starts: make fuzz, needs: *quiet}

docs/openyurt-nodes.md:
  - {starts: HANDOVER_ORDER, needs: root on a converted node}
  - {starts: go test, runBy: make test and make test-cluster}

docs/openyurt.md:
  - {starts: helm upgrade, needs: *chart}
  - starts: handover convert
    sandbox: alone
    examples: [yurt]
    prints: (?s)succeeded.*revert node-1.*succeeded

docs/operating.md:
  - starts: handover get operations
    examples: [jetstream]
    before: handover scale store --replicas 4 --id shrink-1 --wait=false
    prints: (?s)shrink-1 +scale store to 4.*succeeded
  - starts: handover explain
    examples: [jetstream]
    before: handover scale store --replicas 4 --id shrink-1
    prints: (?s)Irreversible steps.*evidence:.*deleted data-store-4\s+proof.\s+that of
  - starts: handover get dead-letters
    sandbox: alone
    examples: [jetstream]
    before: |
      nats pub --jetstream handover.request.demo.evacuate \
        '{"specversion":"1.0","id":"not an id","source":"ci","type":"dev.handover.request.evacuate.v1","subject":"store-4"}'
      until handover get dead-letters 1 >/dev/null; do sleep 1; done
    prints: (?s)is no operation id.*\(dry run\).*resent-1-.*succeeded.*dead letter 1 discarded
  - {starts: handover doctor, examples: [jetstream], prints: ' 0 failed'}

docs/partitions-protocol.md:
  - starts: nats request
    examples: [partitions]
    prints: '"leader":'

docs/playground.md:
  - {starts: docker compose up, needs: &docker a Docker engine; make test-packaging tests the compose file on one}
  - {starts: export KUBECONFIG, needs: *docker}
  - {starts: docker compose exec, needs: *docker}
  - {starts: go run ./test/cmd/handover-dist, runBy: make test-packaging}
  - {starts: sudo go test, runBy: make test-packaging}

docs/real-nodes.md:
  - {starts: make build, needs: &root root and real kubelets}
  - {starts: bin/handover-sandbox exec, needs: *root}
  - {starts: sudo go test, needs: *root}

docs/retiring.md:
  - starts: handover retire node-2
    sandbox: alone
    before: kubectl create deployment web --image web --replicas 6; kubectl rollout status deployment/web
    after: handover get operations -n _ -o json | jq -r '.items[-1].id' | xargs handover explain -n _
    tools: [jq]
    prints: (?s)node/node-2 uncordoned.*succeeded:.*evidence.
  - starts: handover retire node-1
    sandbox: alone
    before: kubectl label node node-5 pool=old
    after: kubectl get nodes -l handover.dev/retired -o name
    prints: node/node-1\nnode/node-4\nnode/node-5\n$

docs/sandbox.md:
  - {starts: make build, sandbox: its own, prints: '(?s)datacluster.handover.dev/store.*pod/store-4'}

docs/scale.md:
  - {starts: make bench BENCH=LargeCluster, needs: *quiet}
  - {starts: make bench BENCH=Rush, needs: *quiet}

docs/scaling.md:
  - starts: handover scale store
    examples: [jetstream]
    after: *size
    prints: (?s)succeeded.*condition met.*size 3

docs/security.md:
  - {starts: namespaces=, needs: *chart}

docs/simulation.md:
  - {starts: go test, runBy: 'make test, without the flags'}

docs/swapping.md:
  - starts: handover swap
    examples: [http]
    twin: {dataCluster: http, member: http-2, name: db-new}
    replace:
      db-2: http-2
      handover complete trial --dry-run: until handover explain trial 2>&1 | grep Held; do sleep 1; done; handover complete trial --dry-run
    after: handover watch trial
    prints: db-new-0 has taken the place of http-2
  - starts: handover replace
    examples: [jetstream]
    before: |
      kubectl get storageclass standard -o go-template='{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast},
        provisioner: {{.provisioner}}, volumeBindingMode: {{.volumeBindingMode}} }' | kubectl apply -f -
    after: kubectl get pvc data-store-4 -o jsonpath='{.spec.storageClassName} {.spec.resources.requests.storage}'
    prints: fast 100Gi$

docs/ui.md:
  - starts: handover ui
    tools: [curl]
    replace: {handover ui: 'handover ui --listen 127.0.0.1:0 >address &'}
    after: until test -s address; do sleep 0.1; done; curl -s "$(cat address)"
    prints: <title>Handover</title>
  - {starts: go test, needs: *quiet}

docs/yugabyte-simulator.md:
  - starts: bin/handover-sandbox up
    sandbox: its own
    tools: [curl]
    before: make build
    after: wait $!
    prints: succeeded
