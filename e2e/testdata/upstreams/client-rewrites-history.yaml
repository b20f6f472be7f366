about: A turn uses a tool.
replies:
  - run: echo $((6*7))
  - body: '{"choices":[{"message":{"reasoning_content":"Easy.","content":"\nVoilà: done.\n"}}]}'
answer: {content: /Voilà/}
---
about: The client sends it back trimmed and in parts. The hidden round is still found.
request:
  messages:
    - {role: user, content: [{type: text, text: Go.}]}
    - {role: assistant, content: [{type: text, text: "Voilà: done."}]}
    - {role: user, content: Again.}
replies:
  - {sent: {messages.3.content: /42/}, say: Yes.}
answer: {content: Yes.}
---
about: Or with the reasoning inlined.
request:
  messages:
    - {role: user, content: Go.}
    - {role: assistant, content: "<think>Easy.</think>\n\nVoilà: done."}
    - {role: user, content: Again.}
replies:
  - {sent: {messages.3.content: /42/}, say: Yes.}
answer: {content: Yes.}
