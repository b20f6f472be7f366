about: LM Studio sends zeros or nothing. The usage is estimated and marked, and never free.
model: {input_usd_per_mtok: 1, output_usd_per_mtok: 1}
replies:
  - body: '{"choices":[{"message":{"content":"<<100 x word>>"}}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}'
answer: {toolgate.estimated: true, usage.completion_tokens: 100, usage.prompt_tokens: '/^[1-9]\d{2,3}$/', toolgate.cost_usd: '/^0\.00\d+$/'}
