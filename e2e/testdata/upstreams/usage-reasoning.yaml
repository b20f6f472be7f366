about: Reasoning that shows only in the total is billed as output.
model: {input_usd_per_mtok: 0, output_usd_per_mtok: 1000}
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":110}}'
answer: {usage.completion_tokens: 100, toolgate.cost_usd: 0.1}
---
about: Reasoning within the output is not billed again.
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":10,"completion_tokens":100,"total_tokens":110,"completion_tokens_details":{"reasoning_tokens":95}}}'
answer: {usage.completion_tokens: 100, toolgate.cost_usd: 0.1}
