{{- if .Values.prometheusRule.enabled }}
{{- /* rules.yml links to ../prometheus/rules.yml. It is read as data, so its own templates stay. */}}
{{- $groups := list }}
{{- range required "rules.yml is not readable; it must be a link to ../prometheus/rules.yml, or a copy" (.Files.Get "rules.yml" | fromYaml).groups }}
{{- /* A daemon that pushes to Alertmanager already raises these alerts. */}}
{{- if not (and (eq .name "redismon-pages") $.Values.config.alertmanager) }}
{{- $groups = append $groups . }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "redismon.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
