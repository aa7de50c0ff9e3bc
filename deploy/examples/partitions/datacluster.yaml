# Handover places the twelve partitions of the store beside this file, and chooses their leaders.
apiVersion: handover.dev/v1alpha1
kind: DataCluster
metadata:
  name: kv
spec:
  statefulSet: kv
  driver:
    partitions:
      leaseSeconds: 5
      resources:
        - name: keys
          partitions: 12
          replicas: 3
          stateModel: LeaderStandby
