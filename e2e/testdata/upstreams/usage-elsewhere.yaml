about: Groq keeps usage under x_groq.
replies:
  - body: |
      data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}],"x_groq":{"usage":{"prompt_tokens":7,"completion_tokens":2}}}
answer: {usage.total_tokens: 9}
---
about: Moonshot keeps it in the choice, and it may follow the finish reason.
replies:
  - body: |
      data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}

      data: {"choices":[{"delta":{},"usage":{"prompt_tokens":8,"completion_tokens":2}}]}
answer: {usage.total_tokens: 10}
