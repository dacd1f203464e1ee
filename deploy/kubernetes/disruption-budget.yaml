apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: specbridge
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: specbridge}
