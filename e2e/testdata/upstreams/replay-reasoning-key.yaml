about: vLLM and Ollama call it reasoning, and get it back under that name.
replies:
  - body: |
      data: {"choices":[{"delta":{"reasoning":"Let me "}}]}

      data: {"choices":[{"delta":{"reasoning":"try.","tool_calls":[{"index":0,"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]},"finish_reason":"tool_calls"}]}
  - sent: {messages.2.reasoning: Let me try., messages.2.reasoning_content: absent}
    body: '{"choices":[{"message":{"reasoning":"Good.","content":"Done."}}]}'
answer: {content: Done., raw: '/"reasoning":"Good."/'}
