about: DeepSeek's name for cached input is an alias, not an addend.
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":100,"completion_tokens":1,"prompt_cache_hit_tokens":40,"prompt_tokens_details":{"cached_tokens":40}}}'
answer: {usage.prompt_tokens: 100, usage.prompt_tokens_details.cached_tokens: 40}
---
about: So is Moonshot's.
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":100,"completion_tokens":1,"cached_tokens":41}}'
answer: {usage.prompt_tokens: 100, usage.prompt_tokens_details.cached_tokens: 41}
---
about: And Mistral's.
replies:
  - body: '{"choices":[{"message":{"content":"Hi."}}],"usage":{"prompt_tokens":100,"completion_tokens":1,"num_cached_tokens":42}}'
answer: {usage.prompt_tokens: 100, usage.prompt_tokens_details.cached_tokens: 42}
