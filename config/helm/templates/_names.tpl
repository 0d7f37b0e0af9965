{{- define "redismon.name" -}}
{{- $suffix := contains "redismon" .Release.Name | ternary "" "-redismon" -}}
{{- print .Release.Name $suffix -}}
{{- end -}}

{{- define "redismon.selector" -}}
app.kubernetes.io/name: redismon
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "redismon.metadata" -}}
name: {{ include "redismon.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "redismon.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "redismon.scheme" -}}
{{- if dig "web" "tls" "" .Values.config }}https{{ else }}http{{ end -}}
{{- end -}}
