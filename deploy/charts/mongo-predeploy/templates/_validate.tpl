{{/* Fails the render on values that contradict each other. Their types are checked by values.schema.json. */}}
{{- define "mongo-predeploy.validate" -}}
{{- $values := required "Depend on the mongo-predeploy chart under the alias `migrations`." .root.Values.migrations -}}
{{- $replicas := required "mongo-predeploy.jobs needs `replicas`." .replicas | int -}}
{{- $maintenance := include "mongo-predeploy.maintenance" . -}}

{{- if $maintenance -}}
  {{- $key := get (dict "down" "rollback.targetVersion" "restore" "restore" "up" "confirm") $maintenance -}}
  {{- if not $values.enabled -}}
    {{- fail (printf "migrations.%s needs migrations.enabled, or no Job would act on it." $key) -}}
  {{- end -}}
  {{- if gt $replicas 0 -}}
    {{- fail (printf "migrations.%s starts maintenance, which needs 0 replicas, not %d. If the maintenance is over, remove that value." $key $replicas) -}}
  {{- end -}}
  {{- if and (eq $maintenance "down") $values.restore -}}
    {{- fail "Set migrations.rollback.targetVersion or migrations.restore, not both." -}}
  {{- end -}}
{{- else if $values.skipWriterCheck -}}
  {{- fail "migrations.skipWriterCheck is for one maintenance run. Remove it, so that the next one checks again." -}}
{{- end -}}

{{- with $values.binding -}}
  {{- if and .bind (not $values.enabled) -}}
    {{- fail "migrations.binding.bind needs migrations.enabled." -}}
  {{- end -}}
  {{- if and .replaceEpoch (not .bind) -}}
    {{- fail "migrations.binding.replaceEpoch needs migrations.binding.bind." -}}
  {{- end -}}
  {{- if or .bind .expectedEnvironment .expectedDatabase .expectedCluster -}}
    {{- range $key := list "expectedEnvironment" "expectedDatabase" "expectedCluster" -}}
      {{- $_ := required (printf "A binding needs migrations.binding.%s." $key) (get $values.binding $key) -}}
    {{- end -}}
    {{- $_ := required "A binding needs migrations.runtimeEnvironment." $values.runtimeEnvironment -}}
  {{- end -}}
{{- end -}}
{{- end }}
