# Teaches Argo CD the health of CachePools and ConcurrencyControls. It is a patch, for Kustomize or for
#
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file THIS_FILE
#
# Do not apply it as a manifest: that would remove Argo CD's other settings.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.warmfleet.dev_CachePool: &ready |
    local status = obj.status or {}
    if status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Ready" then
          local health = { True = "Healthy", False = "Degraded" }
          return { status = health[condition.status] or "Progressing", message = condition.message }
        end
      end
    end
    return { status = "Progressing", message = "Waiting for the warmfleet controller" }
  resource.customizations.health.tekton.dev_ConcurrencyControl: *ready
