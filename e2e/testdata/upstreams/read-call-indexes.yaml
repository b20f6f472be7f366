about: Gemini leaves out a call's index, and Ollama numbers every call 0.
replies:
  - body: |
      data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"run_bash","arguments":"{\"command\":"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"\"echo one\"}"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"b","function":{"name":"run_bash","arguments":"{\"command\":\"echo two\"}"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"run_bash","arguments":"{\"command\":"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"echo three\"}"}}]},"finish_reason":"tool_calls"}]}
  - sent:
      messages.2.tool_calls.#.id: [a, b, c]
      messages.2.tool_calls.0.index: absent
      messages.#.tool_call_id: [a, b, c]
      messages.#.content: /one.*two.*three/
    say: Done.
answer: {content: Done., toolgate.tool_calls.#.outcome: [ok, ok, ok]}
