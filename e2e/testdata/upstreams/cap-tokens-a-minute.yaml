about: Groq counts the cap against the tokens of a minute. The proxy lowers its own, and says when that cuts an answer.
key: {tools: [], budgets: [{tokens: 10000000, per: total}]}
replies:
  - status: 413
    body: '{"error":{"message":"Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 16484, please reduce your message size and try again.","type":"tokens","code":"rate_limit_exceeded"}}'
  - sent: {max_tokens: /^39\d\d$/}
    body: '{"choices":[{"finish_reason":"length","message":{"content":"A long"}}]}'
answer: {content: A long, finish: length, toolgate.notices.0: /cut off at the 39\d\d output tokens that the upstream's rate limit allows/}
---
about: The limit is remembered.
replies:
  - {sent: {max_tokens: /^39\d\d$/}, say: Yes.}
answer: {content: Yes., toolgate.notices: absent}
---
about: The client's own cap is not touched.
request: {max_tokens: 20000}
replies:
  - status: 413
    body: '{"error":{"message":"Request too large on tokens per minute (TPM): Limit 8000, Requested 20100.","code":"rate_limit_exceeded"}}'
answer: {status: 413, error.code: rate_limit_exceeded}
