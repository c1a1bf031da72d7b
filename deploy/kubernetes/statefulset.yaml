apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: millrace
  labels: { app.kubernetes.io/name: millrace }
spec:
  serviceName: millrace-workers
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: millrace }
  template:
    metadata:
      labels: { app.kubernetes.io/name: millrace }
    spec:
      # A worker that is told to stop runs its shards until the next owners have copied them.
      terminationGracePeriodSeconds: 300
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: millrace }
      containers:
        - name: worker
          image: millrace
          args:
            - run
            - /app/pipeline.ts
            - --cluster=$(DATABASE_URL)
            - --state=/var/lib/millrace/state
            - --listen=0.0.0.0:7400
            - --advertise=$(POD_IP):7400
            - --worker-name=$(POD_NAME)
            - --console=0.0.0.0:7401
            - --workers=3
            - --standby
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: DATABASE_URL
              valueFrom: { secretKeyRef: { name: millrace, key: database-url } }
            - name: PGPASSWORD
              valueFrom: { secretKeyRef: { name: millrace, key: database-password } }
            - name: MILLRACE_TOKEN
              valueFrom: { secretKeyRef: { name: millrace, key: token } }
          ports:
            - { name: grpc, containerPort: 7400 }
            - { name: console, containerPort: 7401 }
          startupProbe:
            httpGet: { path: /healthz, port: console }
            periodSeconds: 2
            failureThreshold: 60
          # It does not depend on the database, so an outage of that restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: console }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: console }
            periodSeconds: 3
            timeoutSeconds: 3
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/millrace }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  # A disk only saves a rebuild, so it goes with its worker.
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Delete, whenScaled: Delete }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
