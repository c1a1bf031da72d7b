# One worker at a time, so that there is always another to hand its shards to.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: millrace
  labels: { app.kubernetes.io/name: millrace }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: millrace }
