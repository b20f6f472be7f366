# docs/kubernetes.md is the manual.

# The proxy's image, built from the Dockerfile and pushed where your nodes can pull it.
image: toolgate:local
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# They are replaced one at a time, so an upgrade drops nothing only with two or more.
replicas: 2

# A Secret that you make. Its entries are the proxy's variables, for each ${NAME}
# below. `toolgate init` writes an .env that will do.
secret: toolgate

# The proxy's settings: all of docs/configuration.md, but for the listeners,
# data_dir, the shutdown, and the sandbox's backend and kubernetes.
config:
  # Until these two are set, the chart brings a Redis and a volume for trying it out.
  # redis: rediss://:${REDIS_PASSWORD}@redis.example.com:6379/0
  # blobs: s3://toolgate?endpoint=https://s3.example.com
  log: {format: json}
  admin:
    token: ${ADMIN_TOKEN}
  keys:
    - name: team
      key: ${TEAM_KEY}
  sandbox:
    image: python:3.13-slim

sandboxes:
  # The proxy may run any pod here, so keep nothing else in it. Empty: RELEASE-sandboxes.
  namespace: ""
  createNamespace: true
  # Nodes, tolerations and pull secrets, as in a pod's manifest.
  podTemplate: {}
  # The hard limits of a ResourceQuota, such as {pods: 200}.
  quota: {}

# After SIGTERM a replica takes new requests for delaySeconds, while the cluster
# stops sending them. Running ones then have timeoutSeconds to finish.
shutdown:
  delaySeconds: 10
  timeoutSeconds: 600

# Each replica has a volume for its audit trail, which outlives its pod and the release.
audit:
  size: 5Gi
  storageClass: ""

trial:
  redisImage: redis:7-alpine
  size: 10Gi
  storageClass: ""
  # With ReadWriteOnce, all replicas run on the node that has the volume.
  accessMode: ReadWriteOnce

service:
  type: ClusterIP
  annotations: {}

# For the API. The console and the metrics stay within the cluster.
ingress:
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  serviceMonitor: false # these two need the Prometheus Operator
  rules: false
  dashboards: false # a ConfigMap for Grafana's sidecar
  labels: {} # those by which your Prometheus selects them

serviceAccountAnnotations: {} # such as the cloud role that may use the bucket
podAnnotations: {}
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 2Gi}
nodeSelector: {}
tolerations: []
affinity: {}
env: []
volumes: [] # such as for skills, or a private authority's certificate
volumeMounts: []
