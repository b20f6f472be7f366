{{- $name := include "toolgate.name" . }}
{{- if not .Values.config.blobs }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-blobs
  labels: {{- include "toolgate.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep} # as Redis's is, which refers to it
spec:
  accessModes: [{{ .Values.trial.accessMode }}]
  {{- include "toolgate.storage" .Values.trial | nindent 2 }}
{{- end }}
{{- if not .Values.config.redis }}
{{- $labels := dict "app.kubernetes.io/name" "toolgate-redis" "app.kubernetes.io/instance" .Release.Name | toJson }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-redis, labels: {{ $labels }}}
spec:
  selector: {{ $labels }}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}-redis, labels: {{ $labels }}}
spec:
  serviceName: {{ $name }}-redis
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- include "toolgate.podSecurity" 999 | nindent 8 }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - name: redis
          image: {{ quote .Values.trial.redisImage }}
          command: [redis-server, --dir, /data, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, $(REDIS_PASSWORD)]
          securityContext: {{- include "toolgate.containerSecurity" . | nindent 12 }}
          resources: {requests: {cpu: 50m, memory: 64Mi}}
          env:
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: {{ quote .Values.secret }}, key: REDIS_PASSWORD}}}
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- include "toolgate.storage" .Values.trial | nindent 8 }}
{{- end }}
