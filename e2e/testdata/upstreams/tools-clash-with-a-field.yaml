about: llama.cpp takes a grammar only without tools. The request worked before the proxy added them, so they are withdrawn.
request: {grammar: 'root ::= "yes"'}
replies:
  - {status: 400, body: '{"error":{"code":400,"message":"Cannot use custom grammar constraints with tools.","type":"invalid_request_error"}}'}
  - {sent: {tools: absent, grammar: /yes/}, say: "yes"}
answer: {content: "yes", toolgate.notices.#: 1}
---
about: The next request has its tools again.
replies:
  - {sent: {tools: /run_bash/}, say: Yes.}
answer: {content: Yes.}
