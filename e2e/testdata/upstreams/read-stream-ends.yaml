about: A stream just ends, before anything has reached the client. Its call does not run, it is charged, and the round is asked for again.
replies:
  - body: |
      data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]}}],"usage":{"prompt_tokens":500,"completion_tokens":90}}
  - sent: {messages.#: 2}
    say: Hello.
answer: {content: Hello., toolgate.tool_calls: absent, toolgate.estimated: true, usage.prompt_tokens: 1500, usage.completion_tokens: 100}
