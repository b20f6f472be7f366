about: A model makes up a name that OpenAI refuses to have replayed. It is mapped to a valid one.
replies:
  - body: '{"choices":[{"message":{"tool_calls":[{"id":"a","function":{"name":"multi_tool_use.parallel","arguments":"{}"}}]}}]}'
  - status: 400
    body: "{\"error\":{\"message\":\"Invalid 'messages[2].tool_calls[0].function.name': string does not match pattern.\",\"code\":\"invalid_value\"}}"
  - sent: {messages.2.tool_calls.0.function.name: '/^[a-zA-Z0-9_-]{1,64}$/'}
    say: Sorry.
answer: {content: Sorry.}
