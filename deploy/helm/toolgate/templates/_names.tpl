{{/* toolgate.name begins the name of every object. */}}
{{- define "toolgate.name" -}}
{{ contains "toolgate" .Release.Name | ternary .Release.Name (print .Release.Name "-toolgate") | trunc 46 | trimSuffix "-" }}
{{- end }}

{{- define "toolgate.labels" -}}
app.kubernetes.io/name: toolgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "toolgate.sandboxNamespace" -}}
{{- $namespace := .Values.sandboxes.namespace | default (print .Release.Name "-sandboxes") }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "sandboxes.namespace is the release's own, where the right to run pods would open every secret; name another" }}
{{- end }}
{{- $namespace }}
{{- end }}
