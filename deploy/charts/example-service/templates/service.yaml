{{- $envFrom := list (dict "secretRef" (dict "name" .Values.existingSecret)) }}
{{- $migrations := dict
  "root" $
  "name" .Release.Name
  "replicas" .Values.replicaCount
  "container" (dict "image" .Values.migrationsImage "envFrom" $envFrom)
-}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      initContainers:
        {{- include "mongo-predeploy.check" $migrations | nindent 8 }}
        {{- include "mongo-predeploy.announce" $migrations | nindent 8 }}
      containers:
        - name: service
          image: {{ .Values.image }}
          envFrom: {{ toJson $envFrom }}
{{ include "mongo-predeploy.jobs" $migrations }}
