# Toolgate's settings. Commented-out lines show a default or an example, and
# docs/configuration.md lists the rest. ${NAME} is read from the environment.
# Check this file with: toolgate doctor --config toolgate.yaml

listen: 127.0.0.1:8686            # any other address needs at least one key
# public_url: https://llm.example.com   # the base of links to files
# redis: redis://127.0.0.1:6379/0       # for several replicas; else SQLite in data_dir

admin:
  listen: 127.0.0.1:8687          # the console, the admin API and metrics
  # token: ${ADMIN_TOKEN}         # else one is made and kept in data_dir

# Where requests go. With none here: OPENAI_BASE_URL, else OpenAI if
# OPENAI_API_KEY is set, else Ollama on this machine.
# upstreams:
#   - name: openai
#     base_url: https://api.openai.com/v1
#     api_key: ${OPENAI_API_KEY}

# A usd budget needs a price for each model. Well-known ones have theirs built in.
# models:
#   - {name: "llama*", input_usd_per_mtok: 0, output_usd_per_mtok: 0}

sandbox:
  backend: auto                   # docker if an engine answers, else native
  pool_size: 3                    # kept warm
  memory: 512MiB

profiles:
  default:                        # every key and every other profile starts from this
    tools: [terminal, code, files]      # also: web, planning, memory
    limits: {storage: 20GiB}      # all that one key keeps: sessions, files, responses
    policy:
      mode: auto                  # accept_edits and ask put more calls to a person
      # approver: user            # or operator, who decides in the console
      # egress: ["*.example.com"] # hosts that sandboxed code may reach

# Clients send one of these as their API key. `toolgate keys create` adds more
# without a restart. With no keys at all, the proxy serves this machine openly.
keys:
  - name: team
    key: ${TEAM_KEY}
    # profile: chat               # for chat apps: shows progress, asks in the chat
    budgets:
      - {requests: 600, per: minute}
      # - {usd: 20, per: day}
      # - {usd: 1, per: day, each: user}
