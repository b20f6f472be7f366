about: The proxy's own cap is max_tokens, until that is refused.
key: {budgets: [{tokens: 10000000, per: total}]}
replies:
  - sent: {max_tokens: 16384}
    status: 400
    body: "{\"error\":{\"message\":\"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.\",\"param\":\"max_tokens\",\"code\":\"unsupported_parameter\"}}"
  - sent: {max_tokens: absent, max_completion_tokens: 16384}
    status: 400
    body: '{"error":{"message":"max_tokens is too large: 16384. This model supports at most 4096 completion tokens, whereas you provided 16384."}}'
  - sent: {max_completion_tokens: 4096}
    say: Yes.
answer: {content: Yes.}
---
about: The client's spelling is kept, whatever was learned.
request: {max_tokens: 100}
replies:
  - {sent: {max_tokens: 100, max_completion_tokens: absent}, say: Yes.}
answer: {content: Yes.}
