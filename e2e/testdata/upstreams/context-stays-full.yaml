about: Anthropic goes on refusing, so after two more tries the client is told.
request:
  messages: [<<20 x {role: user, content: "Some words that fill the window, and then some more of them."}, {role: assistant, content: Noted.}, >>{role: user, content: Go.}]
key: {tools: []}
replies:
  - &full {status: 400, body: '{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 2100 tokens > 2000 maximum"}}'}
  - *full
  - *full
answer: {status: 400, error.code: context_length_exceeded}
