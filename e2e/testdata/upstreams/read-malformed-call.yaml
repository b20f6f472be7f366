about: Gemini ends twice with nothing but MALFORMED_FUNCTION_CALL. The client is told so.
request: {stream: false}
replies:
  - &malformed
    body: '{"choices":[{"finish_reason":"function_call_filter: MALFORMED_FUNCTION_CALL","message":{"role":"assistant"}}]}'
  - *malformed
answer: {status: 502, error.message: /twice wrote a tool call.*MALFORMED_FUNCTION_CALL/}
