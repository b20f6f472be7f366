{{- $name := include "toolgate.name" . }}
{{- $config := include "toolgate.config" . }}
{{- $affinity := deepCopy .Values.affinity }}
{{- if and (not .Values.config.blobs) (eq .Values.trial.accessMode "ReadWriteOnce") }}
{{- $together := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "toolgate.labels" . | fromYaml)) }}
{{- $_ := set $affinity "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $together)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "toolgate.labels" . | nindent 4 }}
data:
  toolgate.yaml: | {{- $config | nindent 4 }}
---
# A StatefulSet, so that a replica's successor gets its volume and carries on its audit chain.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "toolgate.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-admin
  podManagementPolicy: Parallel
  minReadySeconds: 3 # for balancers to learn of a replica before the next one goes
  selector:
    matchLabels: {{- include "toolgate.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "toolgate.labels" . | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (sha256sum $config)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 30 }}
      securityContext: {{- include "toolgate.podSecurity" 65532 | nindent 8 }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson $affinity }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "toolgate.labels" . | nindent 14 }}
      containers:
        - name: toolgate
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          securityContext: {{- include "toolgate.containerSecurity" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          envFrom:
            - secretRef: {name: {{ quote .Values.secret }}}
          env:
            - {name: TOOLGATE_CONFIG, value: /etc/toolgate/toolgate.yaml}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: api, containerPort: 8686}
            - {name: admin, containerPort: 8687}
          # A replica answers only after a trial run, for which a node may have to pull the sandbox's image.
          startupProbe:
            httpGet: {port: admin, path: /healthz}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {port: admin, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: api, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 5
          volumeMounts:
            - {name: config, mountPath: /etc/toolgate, readOnly: true}
            - {name: data, mountPath: /var/lib/toolgate}
            - {name: tmp, mountPath: /tmp}
            {{- if not .Values.config.blobs }}
            - {name: blobs, mountPath: /var/lib/blobs}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- if not .Values.config.blobs }}
        - {name: blobs, persistentVolumeClaim: {claimName: {{ $name }}-blobs}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- include "toolgate.storage" .Values.audit | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "toolgate.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "toolgate.labels" . | nindent 6 }}
