# A Valkey Cluster of six primaries that knows nothing about Handover.
# It is open to anyone who can reach a pod: this is for trying things out.
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: valkey
  ports:
    - {name: client, port: 6379}
    - {name: bus, port: 16379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
spec:
  replicas: 6
  serviceName: valkey
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: valkey
  template:
    metadata:
      labels:
        app: valkey
    spec:
      containers:
        - name: valkey
          image: valkey/valkey:9.1.0
          command: [
            valkey-server,
            --bind, 0.0.0.0, --bind-source-addr, $(POD_IP), --protected-mode, "no",
            --dir, /data, --appendonly, "yes", --repl-diskless-sync-delay, "0",
            --cluster-enabled, "yes", --cluster-announce-ip, $(POD_IP), --cluster-node-timeout, "5000",
          ]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: client, containerPort: 6379}
            - {name: bus, containerPort: 16379}
          # Not cluster_state: a server is outside the cluster both before it joins and after it is forgotten.
          resources:
            requests: {cpu: 100m}
          readinessProbe:
            tcpSocket: {port: client}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
---
# Forms the cluster, once. For replicas, list twelve servers here, run twelve above, and make it --cluster-replicas 1.
apiVersion: batch/v1
kind: Job
metadata:
  name: valkey-create
spec:
  backoffLimit: 20
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: create
          image: valkey/valkey:9.1.0
          command:
            - sh
            - -c
            - |
              addresses=
              for host in "$@"; do
                until valkey-cli -h "$host" ping; do sleep 1; done
                addresses="$addresses $host:6379"
              done
              valkey-cli -h "$1" cluster info | grep cluster_slots_assigned:16384 ||
                valkey-cli --cluster create $addresses --cluster-replicas 0 --cluster-yes
            - create
            - valkey-0.valkey
            - valkey-1.valkey
            - valkey-2.valkey
            - valkey-3.valkey
            - valkey-4.valkey
            - valkey-5.valkey
