about: After trimming, the history starts with a user message, ends with the last one, and has no result without its call.
key: {limits: {context_tokens: 3000}}
request:
  messages:
    - {role: user, content: "<<3000 x old >>"}
    - {role: assistant, tool_calls: [{id: a, type: function, function: {name: weather, arguments: '{"x":"<<3000 x old >>"}'}}]}
    - {role: tool, tool_call_id: a, content: Rain.}
    - {role: assistant, content: It rains.}
    - {role: user, content: Go.}
replies:
  - sent: {messages.1.role: user, messages.#.tool_call_id: [], messages.#.tool_calls: [], messages.@reverse.0.content: /Go\.$/, messages: not /old old/}
    say: Yes.
answer: {content: Yes., toolgate.notices.#: 1}
