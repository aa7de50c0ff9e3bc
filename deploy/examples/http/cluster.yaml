# Five members of the blob store in ./blobs, which implements Handover's HTTP contract.
# On a real cluster, build its image with the Dockerfile beside this file, and push it where the nodes can pull it.
apiVersion: v1
kind: Secret
metadata:
  name: http
stringData:
  token: example-only
---
apiVersion: v1
kind: Service
metadata:
  name: http
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: http
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: http
spec:
  replicas: 5
  serviceName: http
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: http
  template:
    metadata:
      labels:
        app: http
    spec:
      securityContext:
        fsGroup: 65532
      containers:
        - name: blobs
          image: handover-example-blobs:dev
          command:
            - blobs
            - -name=$(POD_NAME)
            - -id=$(LOGICAL_ID)
            - -listen=0.0.0.0:8080
            - -address=$(POD_NAME).http:8080
            - -seed=http-0.http:8080
            - -dir=/data
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: LOGICAL_ID # empty, unless this pod is a twin or a stand-in
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['handover.dev/logical-id']"}}
            - name: BLOBS_TOKEN
              valueFrom: {secretKeyRef: {name: http, key: token}}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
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
