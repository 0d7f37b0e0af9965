{{- if not (or .Values.config.deployments .Values.config.inventory) }}
{{- fail "set config.deployments or config.inventory to the servers to watch" }}
{{- end }}
{{- range list "listen" "state_directory" }}
{{- if hasKey $.Values.config . }}
{{- fail (printf "remove config.%s: the chart sets it, from listenHost and persistence" .) }}
{{- end }}
{{- end }}
{{- /* Links in alerts would otherwise name the pod, which nobody can resolve. */}}
{{- $url := printf "%s://%s.%s.svc:19121" (include "redismon.scheme" .) (include "redismon.name" .) .Release.Namespace }}
{{- $config := set (deepCopy .Values.config) "external_url" (default $url .Values.config.external_url) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "redismon.metadata" . | nindent 2 }}
data:
  redismon.yml: |
    {{- toYaml $config | nindent 4 }}
