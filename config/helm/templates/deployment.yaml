{{- $scheme := include "redismon.scheme" . | upper }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "redismon.metadata" . | nindent 2 }}
spec:
  replicas: 1
  strategy:
    {{- if and .Values.persistence.enabled (not (include "redismon.awaitsVolume" .)) }}
    # The old pod must save its state and free the volume before the new one reads it.
    type: Recreate
    {{- else }}
    # The old pod keeps watching until the new one is ready.
    type: RollingUpdate
    # If these were left to their defaults, Helm could not remove them to switch to Recreate.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "redismon.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "redismon.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # Kubernetes sends no SIGHUP, so a new configuration makes a new pod.
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.podSecurityContext }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: redismon
          image: {{ required "set image to the one that you built from the Dockerfile" .Values.image | quote }}
          args: [run, --config, /etc/redismon/redismon.yml, --listen, "{{ .Values.listenHost }}:19121"]
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 19121}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # No subPath: the kubelet never updates a file that is mounted with one.
          volumeMounts:
            - {name: config, mountPath: /etc/redismon, readOnly: true}
            - {name: state, mountPath: /var/lib/redismon}
            {{- range $index, $name := .Values.secrets }}
            - {name: secret-{{ $index }}, mountPath: "/secrets/{{ $name }}", readOnly: true}
            {{- end }}
            {{- range $index, $name := .Values.configMaps }}
            - {name: configmap-{{ $index }}, mountPath: "/configmaps/{{ $name }}", readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "redismon.name" . }}}
        - name: state
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ include "redismon.claim" . | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- range $index, $name := .Values.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
        {{- range $index, $name := .Values.configMaps }}
        - name: configmap-{{ $index }}
          configMap: {name: {{ quote $name }}}
        {{- end }}
