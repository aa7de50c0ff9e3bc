#!/bin/sh
# Usage: setup.sh SERVER FOLDER
# Prepares a new cluster for Handover, and writes FOLDER/kubeconfig for those who reach it at SERVER.
set -eu
server=$1 folder=$2

# On a real cluster the chart makes these. The watcher, the swap-coordinator and the availability-tracker fill them in.
kubectl --server https://kubernetes:16443 apply --server-side --filename - <<EOF
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: handover-guard
  labels: {app.kubernetes.io/name: handover}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: handover-replacements
  labels: {app.kubernetes.io/name: handover}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: handover-evictions
  labels: {app.kubernetes.io/name: handover}
EOF

# The allocator fills these in.
for secret in handover-allocator-ca handover-allocator-tls; do
  kubectl --server https://kubernetes:16443 apply --server-side --filename - <<EOF
apiVersion: v1
kind: Secret
metadata: {namespace: kube-system, name: $secret}
EOF
done

umask 077
rm -f "$folder/kubeconfig"
sed "s|server: .*|server: $server|" "$KUBECONFIG" >"$folder/kubeconfig"
# Docker Desktop maps the owners of shared files by itself, and may refuse.
chown "$(stat -c %u:%g "$folder")" "$folder/kubeconfig" || true
