# One proxy for a team: a chat app, a CI job and an analyst, each with its own
# tools, rules and money.

listen: 0.0.0.0:8686
public_url: https://llm.example.com
log: {format: json}

upstreams:                        # the first whose models match serves
  - name: in-house
    base_url: http://gpu.example.com:8000/v1
    models: ["llama-*"]
  - name: openai
    base_url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}

models:
  - {name: "llama-*", input_usd_per_mtok: 0.1, output_usd_per_mtok: 0.3}

profiles:
  default:
    budgets:
      - {usd: 10, per: day}       # for each key that sets none of its own
    policy:
      deny_commands: [terraform destroy]
  ci:
    tools: [terminal, files]
    policy:
      shell: strict
      approver: operator          # risky calls wait for the console
      approval_timeout: 15m

keys:
  - name: chat-app
    key: ${CHAT_APP_KEY}
    profile: chat
    budgets:
      - {usd: 200, per: month}
      - {usd: 1, per: day, each: user}
  - name: ci
    key: ${CI_KEY}
    profile: ci
    limits: {concurrent_requests: 4}
  - name: analyst
    # Only a hash need be written down: printf %s "$KEY" | sha256sum
    key_sha256: 5f1c0e7a9b3d42c68e07a1f4d9b2c35e8a6047d1b9f3e2c5a7d8064b1e9f3c2a
    profile: research
    models: ["gpt-*"]
    expires_at: 2030-01-01
