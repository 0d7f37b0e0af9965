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

{{- define "redismon.claim" -}}
{{- .Values.persistence.existingClaim | default (include "redismon.name" .) -}}
{{- end -}}

{{/* A pod without a volume may be watching, and the cluster may never provide one for the next. */}}
{{- define "redismon.awaitsVolume" -}}
{{- $deployment := lookup "apps/v1" "Deployment" .Release.Namespace (include "redismon.name" .) -}}
{{- if eq (dig "spec" "strategy" "type" "" $deployment) "RollingUpdate" -}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "redismon.claim" .) -}}
{{- if ne (dig "status" "phase" "" $claim) "Bound" }}true{{ end -}}
{{- end -}}
{{- end -}}

{{- define "redismon.scheme" -}}
{{- if dig "web" "tls" "" .Values.config }}https{{ else }}http{{ end -}}
{{- end -}}
