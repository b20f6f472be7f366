{{- $name := include "toolgate.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "toolgate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "toolgate.labels" . | nindent 4 }}
  ports:
    - {name: api, port: 8686, targetPort: api}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-admin
  labels: {{- include "toolgate.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # The operator must be able to pause and delete on replicas that are unready for want of room.
  publishNotReadyAddresses: true
  selector: {{- include "toolgate.labels" . | nindent 4 }}
  ports:
    - {name: admin, port: 8687, targetPort: admin}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels: {{- include "toolgate.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: api}}}}
{{- end }}
{{- end }}
