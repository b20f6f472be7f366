about: Mistral refuses fields that it does not know. The named one is dropped, from then on.
replies:
  - body: &call '{"choices":[{"message":{"novel":1,"prefix":false,"tool_calls":[{"id":"abcdefghi","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]}}]}'
  - status: 422
    body: '{"object":"error","message":{"detail":[{"type":"extra_forbidden","loc":["body","messages",2,"assistant","novel"],"msg":"Extra inputs are not permitted","input":1}]},"type":"invalid_request_error"}'
  - sent: {messages.2.novel: absent, messages.2.prefix: false}
    body: *call
  - sent: {messages.#.novel: []}
    say: Done.
answer: {content: Done.}
