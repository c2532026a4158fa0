{{- define "harness-engine.name" -}}
{{- $usual := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "harness-engine.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "harness-engine.labels" -}}
{{ include "harness-engine.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "harness-engine.metadata" -}}
name: {{ include "harness-engine.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "harness-engine.labels" . | nindent 2 }}
{{- end }}

{{- define "harness-engine.serviceAccount" -}}
{{- with .Values.serviceAccount -}}
{{- .name | default (ternary (include "harness-engine.name" $) "default" .create) -}}
{{- end -}}
{{- end }}

{{- define "harness-engine.secret" -}}
{{- required "Set existingSecret to a Secret that has HARNESS_ENGINE_SECRET and MONGODB_URI." .Values.existingSecret -}}
{{- end }}

{{- define "harness-engine.image" -}}
{{- $repository := required "Set image.repository to where you pushed the image." .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "harness-engine.sandboxName" -}}
{{- include "harness-engine.name" . | trunc 40 | trimSuffix "-" }}-sandbox
{{- end }}

{{- define "harness-engine.sandboxNamespace" -}}
{{- if has .Values.sandbox.namespace (list "" .Release.Namespace) }}
  {{- fail "Set sandbox.namespace to one that holds only sandboxes: a NetworkPolicy meant for their neighbours would open them too." }}
{{- end }}
{{- .Values.sandbox.namespace | quote -}}
{{- end }}

{{/* Time for load balancers to stop sending to a pod, before it is told to stop. */}}
{{- define "harness-engine.preStopSeconds" -}}5{{- end }}

{{/* What the engine's pods and the Jobs' have in common. */}}
{{- define "harness-engine.pod" -}}
{{- /* Kubernetes would turn a Service named harness-engine into variables that begin HARNESS_ENGINE_. */ -}}
enableServiceLinks: false
{{- /* The last ten seconds are for closing the runs that did not reach a step in time. */}}
terminationGracePeriodSeconds: {{ add (include "harness-engine.preStopSeconds" .) .Values.drainSeconds 10 }}
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
volumes: {{- prepend .Values.volumes (dict "name" "tmp" "emptyDir" dict) | toYaml | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* What their containers have in common. `env` comes last, so that the engine can add to it. */}}
{{- define "harness-engine.container" -}}
{{ include "harness-engine.image" . }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
volumeMounts: {{- prepend .Values.volumeMounts (dict "name" "tmp" "mountPath" "/tmp") | toYaml | nindent 2 }}
env:
  - name: MONGODB_URI
    valueFrom:
      secretKeyRef:
        name: {{ .Values.mongodb.existingSecret | default (include "harness-engine.secret" .) | quote }}
        key: {{ .Values.mongodb.key | quote }}
  - name: MONGODB_DATABASE
    value: {{ .Values.mongodb.database | quote }}
{{- end }}
