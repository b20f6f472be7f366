about: Ollama drops old messages without a word. Its count gives that away.
pages:
  /api/ps: '{"models":[{"name":"context-ollama-drops:latest","context_length":4096}]}'
request:
  stream: false
  messages: [{role: user, content: "<<12000 x old >>"}, {role: assistant, content: Noted.}, {role: user, content: Go.}]
replies:
  - body: '{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"Yes."}}],"usage":{"prompt_tokens":900,"completion_tokens":2}}'
answer: {content: Yes., toolgate.notices.0: /OLLAMA_CONTEXT_LENGTH/}
---
about: From then on its real window is known, so the proxy's own results are made to fit.
replies:
  - run: seq 5000
  - {sent: {messages.3.content: 'not /<<6 x .{1000}>>/'}, say: Yes.}
answer: {content: Yes.}
