about: Older builds of llama.cpp report a full context with status 500.
request:
  messages: [{role: user, content: "<<5000 x old >>"}, {role: assistant, content: Noted.}, {role: user, content: Go.}]
replies:
  - {status: 500, body: '{"error":{"code":500,"message":"the request is too big","type":"exceed_context_size_error","n_prompt_tokens":6000,"n_ctx":4096}}'}
  - {sent: {messages: not /old old/}, say: Yes.}
answer: {content: Yes.}
