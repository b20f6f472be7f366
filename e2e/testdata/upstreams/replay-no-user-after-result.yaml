about: Mistral takes no user message straight after a result, so the proxy's reminder goes inside the result.
key: {limits: {iterations: 1}}
replies:
  - run: echo ran
  - sent: {messages.#.role: [system, user, assistant, tool], messages.3.content: '/ran.*</tool_result>\s+\S/'}
    say: Summary.
answer: {content: /^Summary/, toolgate.stopped: iterations}
---
about: Where the user's own words follow a result, an assistant's message goes between them.
request:
  messages:
    - {role: user, content: The weather.}
    - {role: assistant, tool_calls: [{id: abcdefghi, type: function, function: {name: weather, arguments: "{}"}}]}
    - {role: tool, tool_call_id: abcdefghi, content: Rain.}
    - {role: user, content: Go.}
replies:
  - {status: 400, body: "{\"object\":\"error\",\"message\":\"Unexpected role 'user' after role 'tool'\",\"type\":\"invalid_request_message_order\"}"}
  - sent: {messages.#.role: [system, user, assistant, tool, assistant, user]}
    say: Done.
answer: {content: Done.}
