{{/*
For a service that does not use the tool's library: items for its pods' `initContainers`. Both take the same dict as
`mongo-predeploy.jobs`.

`check` keeps the pod from starting until the database has every migration of its release.
*/}}
{{- define "mongo-predeploy.check" -}}
{{- $args := list "check" "--wait" "3600" -}}
{{- list (include "mongo-predeploy.container" (dict "service" . "name" "check-schema" "args" $args) | fromYaml) | toYaml -}}
{{- end }}

{{/* `announce` is a sidecar that holds the pod's entry in the writers' list, so that maintenance waits for it. */}}
{{- define "mongo-predeploy.announce" -}}
{{- $args := list "announce" "--service" .name -}}
{{- $container := include "mongo-predeploy.container" (dict "service" . "name" "announce" "args" $args) | fromYaml -}}
{{- list (set $container "restartPolicy" "Always") | toYaml -}}
{{- end }}

{{/* The service's container, running the tool with `args` and the settings from `migrations.*`. */}}
{{- define "mongo-predeploy.container" -}}
{{- $root := .service.root -}}
{{- $values := $root.Values.migrations -}}
{{- $container := deepCopy .service.container -}}
{{- $prefix := .service.prefix | default "predeploy" -}}
{{- /* Under Argo CD the release's revision is always 1, so the image is what tells releases apart. */ -}}
{{- $settings := dict
  "ACTOR" (printf "%s:%s" $root.Release.Name (base $container.image))
  "BATCH_SIZE" (include "mongo-predeploy.number" $values.batchSize)
  "RUNTIME_ENVIRONMENT" $values.runtimeEnvironment
  "ENVIRONMENTS" (join "," $values.binding.environments)
  "BINDING_EXPECTED_ENVIRONMENT" $values.binding.expectedEnvironment
  "BINDING_EXPECTED_DATABASE" $values.binding.expectedDatabase
  "BINDING_EXPECTED_CLUSTER" $values.binding.expectedCluster
  "TARGET" (include "mongo-predeploy.number" $values.rollback.targetVersion)
  "CONFIRM" ($values.confirm | default $values.confirmWhileServing)
  "WRITER_WAIT_SECONDS" (include "mongo-predeploy.number" $values.writerWaitSeconds)
  "SKIP_WRITER_CHECK" (ternary "true" "" $values.skipWriterCheck)
-}}
{{- $env := $container.env | default list -}}
{{- range $setting, $value := $settings -}}
  {{- $variable := printf "%s_MIGRATION_%s" ($prefix | upper | replace "-" "_") $setting -}}
  {{- range $container.env -}}
    {{- if eq .name $variable -}}
      {{- fail (printf "%s comes from the migrations.* values, and cannot be set as a variable." $variable) -}}
    {{- end -}}
  {{- end -}}
  {{- with $value }}{{ $env = append $env (dict "name" $variable "value" .) }}{{ end -}}
{{- end -}}
{{- $_ := set $container "name" .name -}}
{{- $_ = set $container "env" $env -}}
{{- $_ = set $container "args" (concat ($container.args | default list) .args (list "--prefix" $prefix)) -}}
{{- /* A refusal's reason then shows in the pod's status. */ -}}
{{- $_ = set $container "terminationMessagePolicy" "FallbackToLogsOnError" -}}
{{- toYaml $container -}}
{{- end }}

{{/* A whole number as digits, or nothing if it is unset. A template takes 0 for false, and prints 1000000 as 1e+06. */}}
{{- define "mongo-predeploy.number" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ int64 . }}{{ end -}}
{{- end }}
