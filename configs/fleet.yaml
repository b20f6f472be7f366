# Any number of like replicas behind a plain round-robin balancer. They share
# Redis and a bucket; each has a data_dir of its own for its audit trail.

listen: 0.0.0.0:8686
public_url: https://llm.example.com
data_dir: /var/lib/toolgate
log: {format: json}

# Or redis+sentinel://host:26379?master_name=main&addr=other:26379
# Redis must run with maxmemory-policy noeviction, since it holds the money.
redis: rediss+cluster://:${REDIS_PASSWORD}@redis-1.example.com:6379?addr=redis-2.example.com:6379

# Credentials come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
blobs: s3://toolgate?endpoint=https://s3.example.com

admin:
  listen: 0.0.0.0:8687            # keep this port on a private network
  token: ${ADMIN_TOKEN}           # the same on every replica

upstreams:
  - name: primary
    base_url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}
    fallbacks: [standby]
  - name: standby
    base_url: https://standby.example.com/v1
    api_key: ${STANDBY_API_KEY}

sandbox:
  backend: docker
  runtime: runsc                  # gVisor, for tenants who do not trust each other
  pool_size: 16
  max: 256

profiles:
  default:
    limits: {concurrent_requests: 100, sandboxes: 32}

# Make the tenants' keys with `toolgate keys create`. One here keeps the proxy
# closed even if Redis comes back empty.
keys:
  - name: monitor
    key: ${MONITOR_KEY}
    profile: passthrough
    budgets:
      - {usd: 1, per: day}
