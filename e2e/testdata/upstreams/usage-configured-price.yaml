about: A price in the config beats the reported cost.
model: {input_usd_per_mtok: 1000, output_usd_per_mtok: 0}
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost":0.25}}'
answer: {toolgate.cost_usd: 0.01}
