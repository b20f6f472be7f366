about: OpenAI says that the context is full. The window is learned, the history trimmed, and the call made again.
request:
  messages: [{role: user, content: "<<5000 x old >>"}, {role: assistant, content: Noted.}, {role: user, content: Go.}]
replies:
  - {status: 400, body: '{"error":{"message":"Input tokens exceed the configured limit of 4096 tokens.","code":"context_length_exceeded"}}'}
  - {sent: {messages: not /old old/}, say: Yes.}
answer: {content: Yes., toolgate.notices.#: 1}
