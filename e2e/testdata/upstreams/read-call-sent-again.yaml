about: After a call's pieces, the name and the whole arguments come again at the same index, with no id. It runs once.
replies:
  - body: |
      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"run_bash","arguments":"{\"command\": "}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"echo once\"}"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"run_bash","arguments":"{\"command\":\"echo once\"}"}}]},"finish_reason":"tool_calls"}]}

  - {sent: {messages.2.tool_calls.#: 1}, say: Done.}
answer: {content: Done., toolgate.tool_calls.#.outcome: [ok]}
