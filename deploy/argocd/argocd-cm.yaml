# Teaches Argo CD the health of Handover's kinds:
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
data:
  resource.customizations.health.handover.dev_DataCluster: &health |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Handover to look at it"}
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local stalled, ready = conditions.Stalled or {}, conditions.Ready or {}

    if stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
  resource.customizations.health.handover.dev_AvailabilityBudget: *health
  resource.customizations.health.handover.dev_Fleet: *health
  resource.customizations.health.operator.openyurt.io_YurtCluster: *health
