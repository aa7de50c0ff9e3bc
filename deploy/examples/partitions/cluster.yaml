# Five members of the key-value store in ./kv.
# On a real cluster, build its image with the Dockerfile beside this file, and push it where the nodes can pull it.
# List this namespace in the chart's nats.userNamespaces, which puts the Secret handover-nats-user here.
apiVersion: v1
kind: ConfigMap
metadata:
  name: handover-bus
data:
  NATS_URL: tls://handover-nats.handover.svc:4222
  NATS_CA: /etc/handover/ca.crt
  NATS_CERT: /etc/handover/tls.crt
  NATS_KEY: /etc/handover/tls.key
---
# For clients. It never leads to a twin whose swap has not committed.
apiVersion: v1
kind: Service
metadata:
  name: kv
spec:
  selector:
    app: kv
    handover.dev/serving: "true"
  ports:
    - {name: http, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: kv-members
spec:
  clusterIP: None
  selector:
    app: kv
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kv
spec:
  replicas: 5
  serviceName: kv-members
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: kv
  template:
    metadata:
      labels:
        app: kv
    spec:
      securityContext:
        fsGroup: 65532
      containers:
        - name: kv
          image: handover-example-kv:dev
          command:
            - kv
            - -cluster=$(POD_NAMESPACE)/kv
            - -name=$(POD_NAME)
            - -address=[$(POD_IP)]:8080
            - -dir=/data
          envFrom:
            - configMapRef: {name: handover-bus}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: bus, mountPath: /etc/handover, readOnly: true}
      volumes:
        - name: bus
          secret: {secretName: handover-nats-user, optional: true}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
