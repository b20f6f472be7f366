about: Gemini ends a round of calls with finish_reason "stop". The calls decide.
replies:
  - body: |
      data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"run_bash","arguments":"{\"command\":\"echo $((6*7))\"}"}}]},"finish_reason":"stop"}]}

      data: [DONE]
  - sent: {messages.3.content: /42/}
    say: It is 42.
answer: {content: It is 42., finish: stop, calls: absent, toolgate.tool_calls.0.outcome: ok}
