about: Qwen on vLLM writes its call inside the reasoning. It is asked again, once, and the markup is never run.
replies:
  - &markup
    sent: {messages.#: 2}
    body: '{"choices":[{"finish_reason":"stop","message":{"content":null,"tool_calls":[],"reasoning":"<tool_call>{\"name\":\"run_bash\",\"arguments\":{\"command\":\"true\"}}</tool_call>"}}]}'
  - *markup
answer: {content: "", toolgate.tool_calls: absent}
---
about: Markup in the text is only text.
replies:
  - say: '<tool_call>{"name":"run_bash","arguments":{"command":"true"}}</tool_call>'
answer: {content: /^<tool_call>/, toolgate.tool_calls: absent}
