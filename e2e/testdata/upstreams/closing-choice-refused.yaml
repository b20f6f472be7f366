about: Groq refuses when the model calls a tool all the same.
key: {limits: {iterations: 1}}
replies:
  - run: "true"
  - {status: 400, body: '{"error":{"message":"Tool choice is none, but model called a tool","code":"tool_use_failed"}}'}
  - {sent: {tools: absent, messages.#.tool_calls: []}, say: Summary.}
answer: {content: /^Summary/, toolgate.stopped: iterations}
