about: OpenRouter says what a call cost.
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":10,"completion_tokens":5,"cost":0.25}}'
answer: {toolgate.cost_usd: 0.25}
