{{- $name := include "toolgate.name" . }}
{{- $labels := merge (include "toolgate.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: {{ $name }}, labels: {{ toJson $labels }}}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "toolgate.labels" . | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: {{ $name }}, labels: {{ toJson $labels }}}
spec: {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-dashboards, labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  toolgate-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
