about: Gemini 3 signs a call in a delta of its own, and wants the batch back whole and in order.
replies:
  - body: |
      data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"extra_content":{"google":{"thought_signature":"c2ln"}}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"id":"b","function":{"name":"glob_files","arguments":"{\"pattern\":\"*\"}"}}]},"finish_reason":"stop"}]}
  - sent:
      messages.2.tool_calls.#.id: [a, b]
      messages.2.tool_calls.0.extra_content: {google: {thought_signature: c2ln}}
      messages.2.tool_calls.1.extra_content: absent
    say: Done.
answer: {content: Done.}
