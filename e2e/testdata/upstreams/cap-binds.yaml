about: DeepSeek ignores max_completion_tokens, so a cap that a budget depends on also goes as max_tokens.
key: {tools: [], budgets: [{tokens: 3000, per: total}]}
request: {max_completion_tokens: 50000}
replies:
  - sent: {max_tokens: /^2\d\d\d$/, max_completion_tokens: /^2\d\d\d$/}
    status: 400
    body: "{\"error\":{\"message\":\"Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.\"}}"
  - sent: {max_tokens: absent, max_completion_tokens: /^2\d\d\d$/}
    body: '{"choices":[{"finish_reason":"length","message":{"content":""}}],"usage":{"prompt_tokens":5,"completion_tokens":2000}}'
answer: {finish: length, toolgate.notices.0: /that the budget held/}
