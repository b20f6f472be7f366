# One person, one machine, a local model. There are no keys, so the proxy is
# open, to this machine only.

upstreams:
  - name: ollama
    base_url: http://127.0.0.1:11434/v1
    timeout: 10m                  # loading a model can take minutes

models:
  - name: "qwen*"
    input_usd_per_mtok: 0
    output_usd_per_mtok: 0
    context_tokens: 32768         # what the server was started with

profiles:
  default:
    tools: [terminal, files]      # small models do better with few tools
    progress: reasoning           # tool activity shows as the model's thinking
    limits:
      iterations: 15
      tool_result_size: 8KiB
    # Work on a real folder. A writable mount makes the model ask first.
    # workspace: {mount: ~/projects/site}
