apiVersion: v1
kind: Service
metadata:
  name: specbridge
spec:
  selector: {app.kubernetes.io/name: specbridge}
  ports:
    - {name: http, port: 80, targetPort: http}
