about: Gemini sends running totals. The last counts, and rounds add up.
replies:
  - run: "true"
  - body: |
      data: {"choices":[{"delta":{"content":"One "}}],"usage":{"prompt_tokens":50,"completion_tokens":1,"total_tokens":51}}

      data: {"choices":[{"delta":{"content":"two."},"finish_reason":"stop"}],"usage":{"prompt_tokens":50,"completion_tokens":3,"total_tokens":53}}
answer: {usage: {prompt_tokens: 1050, completion_tokens: 13, total_tokens: 1063}}
