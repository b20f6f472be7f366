{{/* toolgate.config is the operator's settings, with those that the chart decides. */}}
{{- define "toolgate.config" -}}
{{- include "toolgate.checkConfig" .Values.config }}
{{- $trial := dict
  "redis" (printf "redis://:${REDIS_PASSWORD}@%s-redis:6379/0" (include "toolgate.name" .))
  "blobs" "file:///var/lib/blobs" }}
{{- $fixed := dict
  "listen" "0.0.0.0:8686"
  "admin" (dict "listen" "0.0.0.0:8687")
  "data_dir" "/var/lib/toolgate"
  "shutdown_delay" (printf "%ds" (int .Values.shutdown.delaySeconds))
  "shutdown_timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds))
  "sandbox" (dict "backend" "kubernetes" "kubernetes" (dict
    "namespace" (include "toolgate.sandboxNamespace" .)
    "pod_template" (toJson .Values.sandboxes.podTemplate))) }}
{{- merge $fixed (deepCopy .Values.config) $trial | toYaml }}
{{- end }}

{{/* toolgate.podSecurity takes a user's id. With the next, it meets the restricted level of Pod Security. */}}
{{- define "toolgate.podSecurity" -}}
runAsNonRoot: true
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "toolgate.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* toolgate.storage takes values that have a size and a storageClass. */}}
{{- define "toolgate.storage" -}}
resources: {requests: {storage: {{ .size | quote }}}}
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
