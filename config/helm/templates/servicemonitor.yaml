{{- if .Values.serviceMonitor.enabled }}
{{- $endpoint := .Values.serviceMonitor.endpoint | default dict }}
{{- /* The rules expect this job name. The operator would use the Service's. */}}
{{- $job := dict "action" "replace" "targetLabel" "job" "replacement" "redismon" }}
{{- $ours := dict "port" "http" "scheme" (include "redismon.scheme" .) "honorLabels" true }}
{{- $_ := set $ours "relabelings" (append ($endpoint.relabelings | default list) $job) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "redismon.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "redismon.selector" . | nindent 6 }}
  endpoints:
    {{- list (merge $ours $endpoint) | toYaml | nindent 4 }}
{{- end }}
