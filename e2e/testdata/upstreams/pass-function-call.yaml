about: The legacy function_call passes through.
request: {functions: [{name: weather}]}
replies:
  - sent: {tools: absent, functions: [{name: weather}]}
    body: '{"choices":[{"message":{"content":null,"function_call":{"name":"weather","arguments":"{}"}},"finish_reason":"function_call"}]}'
answer: {finish: function_call, raw: '/"function_call":{"name":"weather","arguments":"{}"}/'}
