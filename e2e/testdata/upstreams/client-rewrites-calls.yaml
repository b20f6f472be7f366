about: A round calls a tool of the proxy's and one of the client's.
request:
  tools: [{type: function, function: {name: weather}}]
replies:
  - body: |
      {"choices":[{"message":{"tool_calls":[
        {"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"echo $((6*7))\"}"}},
        {"id":"b","function":{"name":"weather","arguments":"{\"city\":\"Oslo\",\"days\":2}"}}]}}]}
answer: {calls.#.id: [b]}
---
about: The client sends a space for no content, and the arguments re-serialised. The round is put together again.
request:
  tools: [{type: function, function: {name: weather}}]
  messages:
    - {role: user, content: Go.}
    - {role: assistant, content: " ", tool_calls: [{id: b, type: function, function: {name: weather, arguments: '{"days": 2.0, "city": "Oslo"}'}}]}
    - {role: tool, tool_call_id: b, content: Rain.}
replies:
  - {sent: {messages.2.tool_calls.#.id: [a, b], messages.3.content: /42/, messages.4.content: Rain.}, say: Yes.}
answer: {content: Yes.}
