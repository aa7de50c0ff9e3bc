# Makes edge nodes of node-2 and node-3, and converts any node that is labelled openyurt.io/node-type=cloud or edge.
# It needs the chart's services.node-converter.enabled. Deleting it reverts them all.
apiVersion: operator.openyurt.io/v1alpha1
kind: YurtCluster
metadata:
  name: cluster
spec:
  imageRepository: openyurt
  yurtVersion: v1.7.0
  cloudNodes:
    selector:
      nodeSelectorTerms:
        - matchExpressions: [{key: openyurt.io/node-type, operator: In, values: [cloud]}]
  edgeNodes:
    names: [node-2, node-3]
    selector:
      nodeSelectorTerms:
        - matchExpressions: [{key: openyurt.io/node-type, operator: In, values: [edge]}]
  yurtHub:
    # Kubernetes does not approve a hub's certificate by itself.
    approveCertificates: true
  yurtTunnel:
    enabled: false
  rollout:
    maxUnavailable: 2
    # Short, for trying things out. A node that has lost its kubelet can look Ready for 85s, so keep the default on a real cluster.
    soak: 2s
