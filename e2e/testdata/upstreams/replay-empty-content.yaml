about: Bedrock refuses "" beside calls, so content is null there.
replies:
  - run: "true"
  - sent: {messages.2.content: null}
    body: '{"choices":[{"message":{"content":null,"tool_calls":[]},"finish_reason":"stop"}]}'
answer: {content: "", calls: absent, raw: 'not /"content":null/'}
---
about: OpenAI refuses an empty list of tools.
request: {tools: [], n: 2}
replies:
  - sent: {tools: absent}
    say: Yes.
answer: {content: Yes.}
