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
    local os = require("os")
    local status = obj.status or {}
    -- The controller renews its heartbeat every two minutes. This is UTC five minutes ago, in any time zone.
    local stale = os.date("%Y-%m-%dT%H:%M:%SZ", os.time(os.date("!*t")) - 300)
    if status.lastHeartbeatTime ~= nil and status.lastHeartbeatTime < stale then
      return { status = "Progressing", message = "No warmfleet controller has reported since " .. status.lastHeartbeatTime }
    end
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
