apiVersion: v1
kind: Service
metadata:
  {{- include "redismon.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "redismon.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 19121, targetPort: http}
