about: vLLM was started without a tool parser. The answer comes without tools, and says so.
upstream: {tool_calls: native}
replies:
  - {status: 400, body: '{"object":"error","message":"\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set","type":"BadRequestError","code":400}'}
  - sent: {tools: absent, messages: [{role: user, content: Go.}]}
    say: Plain.
answer: {content: Plain., toolgate.notices.0: /without the proxy's tools/}
---
about: The lesson is remembered.
replies:
  - {sent: {tools: absent}, say: Plain.}
answer: {content: Plain., toolgate.notices.#: 1}
