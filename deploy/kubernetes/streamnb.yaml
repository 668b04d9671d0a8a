# Two workers on a Kafka cluster that you already have. See docs/deployment.md.
#
#   kubectl create secret generic streamnb --from-literal=token=$(openssl rand -hex 16)
#   kubectl apply --filename deploy/kubernetes/streamnb.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamnb
data:
  STREAMNB_KAFKA__BROKERS: kafka:9092 # yours
  STREAMNB_KAFKA__PARTITIONS: "12"
  STREAMNB_KAFKA__REPLICATION_FACTOR: "3"
  # So that a new pod starts from a checkpoint, and the lesson topic stays small:
  # STREAMNB_KAFKA__CHECKPOINTS: s3://your-bucket/streamnb
  # STREAMNB_KAFKA__TRIM_LESSONS: "true"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamnb-settings
data:
  # config/streamnb.toml lists all settings. The variables above beat this file.
  # After a change: kubectl rollout restart statefulset streamnb
  streamnb.toml: |
    [limits]
    pending_events = 100_000  # of each partition: by so many events a label may be late

    # [inputs.tickets]  # a topic of your own: see docs/mappings.md
    # topic = "tickets"
    # id = "key"
    # text = "value.body"
---
apiVersion: v1
kind: Service
metadata:
  name: streamnb
  labels: {app.kubernetes.io/name: streamnb}
spec:
  clusterIP: None
  # A worker that has lost Kafka is not ready, yet it still scores and must still be scraped.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: streamnb}
  ports:
    - {name: http, port: 8480, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: streamnb-http # for clients: the workers that are ready
spec:
  selector: {app.kubernetes.io/name: streamnb}
  ports:
    - {name: http, port: 8480, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamnb
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamnb}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamnb
spec:
  replicas: 2
  serviceName: streamnb
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: streamnb}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamnb}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # numba uses a cache only where it can also write, and the root file system is read-only.
        - name: kernels
          image: &image streamnb:0.1.0 # yours, built from deploy/Dockerfile
          command: [cp, --recursive, /var/cache/streamnb/., /kernels]
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
      containers:
        - name: worker
          image: *image
          args: [serve, --config, /etc/streamnb/streamnb.toml]
          envFrom:
            - configMapRef: {name: streamnb}
          env:
            - name: STREAMNB_HTTP__TOKEN
              valueFrom: {secretKeyRef: {name: streamnb, key: token}}
            - name: STREAMNB_KAFKA__INSTANCE_ID # so that a quick restart moves no partition
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 8480}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext: *confined
          volumeMounts:
            - {name: settings, mountPath: /etc/streamnb, readOnly: true}
            - {name: state, mountPath: /var/lib/streamnb}
            - {name: kernels, mountPath: /var/cache/streamnb}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: streamnb-settings}}
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
