about: Groq refuses when the model botches a call. The model is asked again.
replies:
  - &slip {status: 400, body: '{"error":{"message":"Failed to call a function. Please adjust your prompt.","type":"invalid_request_error","code":"tool_use_failed","failed_generation":"<function=run_bash>"}}'}
  - *slip
  - say: Third time lucky.
answer: {content: Third time lucky., usage.prompt_tokens: 1000}
---
about: But at most twice.
replies:
  - &slip {status: 400, body: '{"error":{"message":"Failed to call a function.","type":"invalid_request_error","code":"tool_use_failed"}}'}
  - *slip
  - *slip
answer: {status: 400, error.code: tool_use_failed}
