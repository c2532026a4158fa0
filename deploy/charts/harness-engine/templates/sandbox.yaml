{{- define "harness-engine.sandboxMetadata" -}}
name: {{ include "harness-engine.sandboxName" . }}
namespace: {{ include "harness-engine.sandboxNamespace" . }}
labels: {{- include "harness-engine.labels" . | nindent 2 }}
{{- end }}

{{- /* Not the engine's name, or its Service would send requests to sandboxes. */}}
{{- define "harness-engine.sandboxSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-sandbox
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- if .Values.sandbox.enabled }}
{{- $sandbox := .Values.sandbox }}
{{- $name := include "harness-engine.sandboxName" . }}
{{- $account := include "harness-engine.serviceAccount" . }}
{{- if eq $account "default" }}
  {{- fail "sandbox.enabled needs a service account of the engine's own: every pod of the namespace has `default`." }}
{{- end }}
# The engine writes its public key here, and workers serve only the holder of that key. It has the warm pool's name.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "harness-engine.sandboxMetadata" . | nindent 2 }}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {{- include "harness-engine.sandboxMetadata" . | nindent 2 }}
spec:
  # The policy is the one below.
  networkPolicyManagement: Unmanaged
  envVarsInjectionPolicy: Disallowed
  volumeClaimTemplatesPolicy: Disallowed
  podTemplate:
    metadata:
      labels: {{- include "harness-engine.sandboxSelector" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A worker that came back would have forgotten whose it is, and still have that conversation's files.
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      # The pod's own first process then reaps what commands leave behind.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      {{- range $key, $value := merge (pick $sandbox "runtimeClassName" "nodeSelector" "tolerations") (pick .Values "imagePullSecrets") }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: {{ $sandbox.diskSize | quote }}
        - name: engine-key
          configMap:
            name: {{ $name }}
            # Naming the key makes a pod wait until the engine has written it.
            items: [{ key: engine-key, path: engine-key }]
      containers:
        - name: worker
          {{- include "harness-engine.image" . | nindent 10 }}
          args:
            - worker
            - --listen=$(POD_IP)
            - --folder=/sandbox
            - --engine-key-file=/etc/harness-engine/engine-key
            {{- if $sandbox.checkNetwork }}
            - --check-network
            {{- end }}
            {{- range $sandbox.preload }}
            - --preload={{ . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: worker
              containerPort: 8700
          startupProbe:
            tcpSocket: { port: worker }
            periodSeconds: 1
            failureThreshold: 60
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources: {{- toYaml $sandbox.resources | nindent 12 }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
              subPath: tmp
            - name: tmp
              mountPath: /sandbox
              subPath: sandbox
            - name: engine-key
              mountPath: /etc/harness-engine
              readOnly: true
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {{- include "harness-engine.sandboxMetadata" . | nindent 2 }}
spec:
  replicas: {{ int $sandbox.warmPods }}
  sandboxTemplateRef:
    name: {{ $name }}
  # A new release must not find the last one's image in the pool.
  updateStrategy:
    type: Recreate
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "harness-engine.sandboxMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "harness-engine.sandboxSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
          podSelector:
            matchLabels: {{- include "harness-engine.selector" . | nindent 14 }}
      ports:
        - port: 8700
  egress: {{- toYaml $sandbox.egress | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "harness-engine.sandboxMetadata" . | nindent 2 }}
rules:
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxclaims]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [extensions.agents.x-k8s.io]
    resources: [sandboxwarmpools]
    resourceNames: [{{ $name }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "harness-engine.sandboxMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $account | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
