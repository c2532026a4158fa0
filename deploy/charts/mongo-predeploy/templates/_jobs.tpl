{{/*
The migration Jobs. Takes a dict:

  root       the including chart's context, `$`
  name       what the Jobs' names begin with
  replicas   how many pods the service has after this sync
  container  a container that runs the tool. The command, such as `up`, is added to its `args`.
  pod        more fields of the pod's spec (optional)
  labels     labels of the Jobs. Their pods do not get these, so no Service selects them. (optional)
  prefix     the tool's --prefix (optional)

On a first install the Jobs run before the chart's own Secrets, ConfigMaps and ServiceAccounts exist, so
`container` and `pod` must name none of those.
*/}}
{{- define "mongo-predeploy.jobs" -}}
{{- include "mongo-predeploy.validate" . -}}
{{- $values := .root.Values.migrations -}}
{{- $maintenance := include "mongo-predeploy.maintenance" . -}}
{{- $before := dict "argo" "PreSync" "helm" "pre-install,pre-upgrade,pre-rollback" -}}
{{- $after := dict "argo" "PostSync" "helm" "post-install,post-upgrade" -}}
{{- $jobs := list -}}

{{- if $maintenance -}}
  {{- /* Pods leave only during the sync, so a change that needs them gone comes after it. */ -}}
  {{- $jobs = list (dict "args" (compact (list $maintenance $values.restore)) "hook" $after) -}}
{{- else if $values.enabled -}}
  {{- if $values.binding.bind -}}
    {{- $epoch := $values.binding.replaceEpoch -}}
    {{- $args := ternary (list "bind") (list "rebind" "--replace-epoch" $epoch) (empty $epoch) -}}
    {{- $jobs = append $jobs (dict "args" $args "hook" $before "wave" "-1") -}}
  {{- end -}}
  {{- $jobs = append $jobs (dict "args" (list "up") "hook" $before) -}}
  {{- if $values.sweep.enabled -}}
    {{- $grace := dig "terminationGracePeriodSeconds" 30 (.pod | default dict) -}}
    {{- $delay := include "mongo-predeploy.number" $values.sweep.delaySeconds | default $grace | int -}}
    {{- $jobs = append $jobs (dict "args" (list "sweep") "hook" $after "delay" $delay) -}}
  {{- end -}}
{{- end -}}

{{- range $jobs }}
---
{{ include "mongo-predeploy.job" (dict "service" $ "job" .) }}
{{- end }}
{{- end }}

{{/* The command of the maintenance Job, or nothing in an ordinary release. */}}
{{- define "mongo-predeploy.maintenance" -}}
{{- with .root.Values.migrations -}}
  {{- if include "mongo-predeploy.number" .rollback.targetVersion -}}down
  {{- else if .restore -}}restore
  {{- else if .confirm -}}up
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "mongo-predeploy.job" -}}
{{- $values := .service.root.Values.migrations -}}
{{- $command := first .job.args -}}
{{- /* A Job's name becomes a label, which holds 63 characters. */ -}}
{{- $name := .service.name -}}
{{- if gt (len $name) 47 -}}
  {{- $name = printf "%s-%s" (trunc 40 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $container := include "mongo-predeploy.container" (dict "service" .service "name" $command "args" .job.args) | fromYaml -}}
{{- $pod := mergeOverwrite (dict "automountServiceAccountToken" false "enableServiceLinks" false) (deepCopy (.service.pod | default dict)) -}}
{{- $_ := set $pod "restartPolicy" "Never" -}}
{{- $_ = set $pod "containers" (list $container) -}}
{{- with .job.delay -}}
  {{- $wait := pick $container "image" "imagePullPolicy" "resources" "securityContext" -}}
  {{- $wait = merge (dict "name" "wait-for-old-pods" "command" (list "sleep" (toString .))) $wait -}}
  {{- $_ = set $pod "initContainers" (append ($pod.initContainers | default list) $wait) -}}
{{- end -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-migrate-{{ $command }}
  namespace: {{ .service.root.Release.Namespace | quote }}
  labels: {{- toYaml (.service.labels | default dict) | nindent 4 }}
  annotations:
    argocd.argoproj.io/hook: {{ .job.hook.argo }}
    argocd.argoproj.io/sync-wave: {{ .job.wave | default "0" | quote }}
    helm.sh/hook: {{ .job.hook.helm }}
    helm.sh/hook-weight: {{ .job.wave | default "0" | quote }}
    {{- /* A Job cannot be changed, so each sync replaces the last one. Until then its log can be read. */}}
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ add $values.activeDeadlineSeconds (.job.delay | default 0) }}
  template:
    metadata:
      labels: {{- toYaml (merge (dict "app.kubernetes.io/component" "migrations") $values.podLabels) | nindent 8 }}
      annotations: {{- toYaml $values.podAnnotations | nindent 8 }}
    spec: {{- toYaml $pod | nindent 6 }}
{{- end }}
