about: Gemini wraps its error in a list.
replies:
  - {status: 400, body: '[{"error":{"code":400,"message":"Temperature is out of bounds.","status":"INVALID_ARGUMENT"}}]'}
answer: {status: 400, error: {message: Temperature is out of bounds., type: invalid_request_error, param: null, code: invalid_request}}
---
about: A load balancer answers in HTML.
replies:
  - {status: 413, body: '<html><body><h1>413 Request Entity Too Large</h1></body></html>'}
answer: {status: 413, error.message: 413 Request Entity Too Large}
