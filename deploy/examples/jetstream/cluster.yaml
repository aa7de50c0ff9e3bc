# A five-server NATS JetStream cluster that knows nothing about Handover.
# The default account is open to anyone who can reach a pod: this is for trying things out.
apiVersion: v1
kind: Secret
metadata:
  name: store-system
stringData:
  username: system
  password: example-only
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: store
data:
  nats.conf: |
    server_name: $POD_NAME
    host: 0.0.0.0
    port: 4222
    http: $MONITOR_ADDRESS

    jetstream {
      store_dir: "/data"
    }

    cluster {
      name: store
      host: $POD_IP
      port: 6222
      # Servers beyond the fifth join through these routes, and the rest learn of them by this address.
      advertise: $ROUTE_ADDRESS
      routes: [
        "nats://store-0.store:6222"
        "nats://store-1.store:6222"
        "nats://store-2.store:6222"
        "nats://store-3.store:6222"
        "nats://store-4.store:6222"
      ]
    }

    accounts {
      SYS { users: [{user: $SYSTEM_USERNAME, password: $SYSTEM_PASSWORD}] }
    }
    system_account: SYS
---
apiVersion: v1
kind: Service
metadata:
  name: store
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: store
  ports:
    - {name: client, port: 4222}
    - {name: routes, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 5
  serviceName: store
  # OrderedReady would refuse to shrink for as long as any other server is unready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: store
  template:
    metadata:
      labels:
        app: store
    spec:
      containers:
        - name: nats
          image: nats:2.15.3-alpine
          command: [nats-server, --config, /etc/nats-config/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # The server parses these as configuration, where an address needs its quotes.
            - {name: MONITOR_ADDRESS, value: '"$(POD_IP):8222"'}
            - {name: ROUTE_ADDRESS, value: '"$(POD_IP):6222"'}
            - name: SYSTEM_USERNAME
              valueFrom: {secretKeyRef: {name: store-system, key: username}}
            - name: SYSTEM_PASSWORD
              valueFrom: {secretKeyRef: {name: store-system, key: password}}
          ports:
            - {name: client, containerPort: 4222}
            - {name: routes, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # With no request, a server gets next to no CPU on a busy node, and JetStream finishes moves without waiting for it.
          resources:
            requests: {cpu: 100m}
          # A server that is removed from the cluster turns its JetStream off. It must
          # neither be restarted nor hold up the StatefulSet for that, so ask only if it serves.
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/nats-config}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: store}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
