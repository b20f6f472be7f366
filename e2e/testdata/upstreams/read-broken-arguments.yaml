about: Empty arguments mean {}. Cut-off ones are never run, are replayed as {}, and are quoted in the result.
key: {tools: [terminal, planning]}
replies:
  - body: |
      {"choices":[{"finish_reason":"length","message":{"tool_calls":[
        {"id":"a","function":{"name":"todo","arguments":""}},
        {"id":"b","function":{"name":"run_bash","arguments":"{\"command\":\"echo unfinis"}}]}}]}
  - sent:
      messages.2.tool_calls.#.function.arguments: ["{}", "{}"]
      messages.4.content: /echo unfinis/
    say: Sorry.
answer: {content: Sorry., toolgate.tool_calls.#.outcome: [ok, invalid]}
