{{/* toolgate.checkConfig refuses a secret, which would stand in a ConfigMap, and settings that the chart would overrule. */}}
{{- define "toolgate.checkConfig" -}}
{{- $admin := .admin | default dict }}
{{- $holders := dict
  "admin.token" (list $admin) "admin.tokens.token" $admin.tokens "keys.key" .keys
  "upstreams.api_key" .upstreams "alerts.secret" (list (.alerts | default dict)) }}
{{- range $place, $entries := $holders }}
{{- range $entries }}
{{- include "toolgate.checkSecret" (list $place (get . (splitList "." $place | last))) }}
{{- end }}
{{- end }}
{{- range $place, $url := pick . "redis" "blobs" }}
{{- include "toolgate.checkSecret" (list (print $place "'s password") (regexFind ":[^:@/]+@" (toString $url))) }}
{{- end }}
{{- if or (hasKey . "shutdown_delay") (hasKey . "shutdown_timeout") }}
{{- fail "config has shutdown_delay or shutdown_timeout, which the pod's grace period must match; set shutdown.delaySeconds and shutdown.timeoutSeconds" }}
{{- end }}
{{- if (.sandbox | default dict).kubernetes }}
{{- fail "config.sandbox.kubernetes is the chart's to write; set sandboxes.namespace and sandboxes.podTemplate" }}
{{- end }}
{{- end }}

{{/* toolgate.checkSecret takes a place and its value. */}}
{{- define "toolgate.checkSecret" -}}
{{- if and (last .) (not (contains "${" (toString (last .)))) }}
{{- fail (printf "config.%s would be readable in a ConfigMap; put it in the Secret, and write ${NAME} here" (first .)) }}
{{- end }}
{{- end }}
