# Gives each worker a name of its own, ready or not, at which to ask or scrape it.
apiVersion: v1
kind: Service
metadata:
  name: millrace-workers
  labels: { app.kubernetes.io/name: millrace }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: millrace }
  ports:
    - { name: grpc, port: 7400, targetPort: grpc }
---
# For clients. Any worker answers for the whole job.
apiVersion: v1
kind: Service
metadata:
  name: millrace
  labels: { app.kubernetes.io/name: millrace }
spec:
  selector: { app.kubernetes.io/name: millrace }
  ports:
    - { name: grpc, port: 7400, targetPort: grpc }
    - { name: console, port: 7401, targetPort: console }
