about: Qwen's template takes one system message, first. Later ones are joined to it.
key: {tools: []}
request: {messages: [{role: system, content: One.}, {role: user, content: Go.}, {role: developer, content: Two.}]}
replies:
  - {status: 400, body: '{"error":{"message":"System message must be at the beginning."}}'}
  - {sent: {messages: [{role: system, content: "One.\n\nTwo."}, {role: user, content: Go.}]}, say: Yes.}
answer: {content: Yes.}
