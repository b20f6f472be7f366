about: OpenAI takes 128 tools. The proxy's are shed first.
request:
  tools: [<<126 x {type: function, function: {name: theirs}}, >>]
replies:
  - sent: {tools.#: 128, tools.125.function.name: theirs}
    say: Yes.
answer: {content: Yes., toolgate.notices.0: /128/}
