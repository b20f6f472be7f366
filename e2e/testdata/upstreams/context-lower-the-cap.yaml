about: At vLLM only prompt plus cap is too large, so the cap is lowered and nothing is trimmed.
request: {max_tokens: 4000}
replies:
  - {status: 400, body: "{\"message\":\"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (1000 in the messages, 4000 in the completion).\"}"}
  - {sent: {max_tokens: 3096, messages.#: 2}, say: Yes.}
answer: {content: Yes.}
