about: Mistral sends content as parts. They are replayed as parts, and the client gets a string.
replies:
  - body: |
      data: {"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"I should "}]}]}}]}

      data: {"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"look."}]}]}}]}

      data: {"choices":[{"delta":{"content":"","tool_calls":[{"id":"abcdefghi","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]},"finish_reason":"tool_calls"}]}
  - sent:
      messages.2.content: [{type: thinking, thinking: [{type: text, text: I should look.}]}]
      messages.2.reasoning_content: absent
    body: '{"choices":[{"message":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Fine."}]},{"type":"text","text":"All "},{"type":"text","text":"well."}]}}]}'
answer: {content: All well., reasoning: /Fine\.$/}
