apiVersion: apps/v1
kind: Deployment
metadata:
  name: specbridge
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: specbridge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: specbridge}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause below, and then SPECBRIDGE_UPSTREAM_TIMEOUT plus 30 s for calls in flight.
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: specbridge
          image: specbridge
          args: [serve, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8787}
          env:
            - {name: SPECBRIDGE_LOG_FORMAT, value: json}
            # Named one by one, so that a pod without any of them does not start with a database or a key of its own.
            - name: SPECBRIDGE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: specbridge, key: SPECBRIDGE_DATABASE_URL}}
            - name: SPECBRIDGE_ADMIN_KEY
              valueFrom: {secretKeyRef: {name: specbridge, key: SPECBRIDGE_ADMIN_KEY}}
            - name: SPECBRIDGE_SECRET_KEY
              valueFrom: {secretKeyRef: {name: specbridge, key: SPECBRIDGE_SECRET_KEY}}
          envFrom:
            - secretRef: {name: specbridge}
          # A start may migrate the database, and builds the search index.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until the Service has dropped the pod.
            preStop: {exec: {command: [sleep, "5"]}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/specbridge}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
