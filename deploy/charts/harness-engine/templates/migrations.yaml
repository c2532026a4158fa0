{{- $pod := include "harness-engine.pod" . | fromYaml }}
{{- if not .Values.serviceAccount.create }}
  {{- $_ := set $pod "serviceAccountName" (include "harness-engine.serviceAccount" .) }}
{{- end }}
{{- include "mongo-predeploy.jobs" (dict
  "root" $
  "name" (include "harness-engine.name" .)
  "replicas" .Values.replicaCount
  "prefix" "harness_engine"
  "labels" (include "harness-engine.labels" . | fromYaml)
  "pod" $pod
  "container" (set (include "harness-engine.container" . | fromYaml) "args" (list "migrate"))
) }}
