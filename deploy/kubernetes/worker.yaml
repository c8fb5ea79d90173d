# Workers for a Kafka and a Prometheus that you already run. See docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redwatch
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: redwatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redwatch}
    spec:
      # Otherwise the Service below would add REDWATCH_* variables, which read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          image: redwatch:0.1.0  # Build deploy/Dockerfile, and push it to your registry.
          args: [worker]
          env:
            - {name: REDWATCH_BROKER, value: "kafka:9092"}
            - {name: REDWATCH_TOPIC, value: sensors}
            - {name: REDWATCH_METRICS_HOST, value: 0.0.0.0}
            - {name: REDWATCH_METRICS_PORT, value: "8000"}
          ports:
            - {name: metrics, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          # The root file system stays writable: numba passes over a cache that it cannot write to.
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
# Its name resolves to every worker, ready or not, for Prometheus's `dns_sd_configs`.
apiVersion: v1
kind: Service
metadata:
  name: redwatch
  labels: {app.kubernetes.io/name: redwatch}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: redwatch}
  ports:
    - {name: metrics, port: 8000, targetPort: metrics}
