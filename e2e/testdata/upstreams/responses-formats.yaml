about: Images, a JSON format and the output cap take the form of the Responses API. What it lacks is named.
upstream: {api: responses}
request:
  max_completion_tokens: 500
  seed: 7
  verbosity: low
  response_format: {type: json_schema, json_schema: {name: out, strict: true, schema: {type: object}}}
  messages: [{role: user, content: [{type: text, text: Look.}, {type: image_url, image_url: {url: "https://example.invalid/a.png"}}]}]
replies:
  - sent:
      url: /v1/responses
      max_output_tokens: 500
      seed: absent
      text: {format: {type: json_schema, name: out, strict: true, schema: {type: object}}, verbosity: low}
      input.1.content: [{type: input_text, text: Look.}, {type: input_image, image_url: "https://example.invalid/a.png", detail: auto}]
    body: '{"id":"resp_1","object":"response","status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[{"type":"message","content":[{"type":"output_text","text":"{\"a\":"}]}]}'
answer: {content: '{"a":', finish: length, toolgate.notices.0: /seed/}
---
about: A forced call to the client's tool comes back as a chat call, at a model that has no reasoning to encrypt.
request:
  tools: [{type: function, function: {name: weather}}]
  tool_choice: {type: function, function: {name: weather}}
replies:
  - sent: {url: /v1/responses}
    status: 400
    body: '{"error":{"message":"Encrypted content is not supported with this model.","param":"include"}}'
  - sent: {url: /v1/responses, include: absent, tool_choice: {type: function, name: weather}, tools.#.name: [weather]}
    body: '{"status":"completed","output":[{"type":"function_call","call_id":"a","name":"weather","arguments":"{}"}]}'
answer: {finish: tool_calls, calls.0.id: a, calls.0.function: {name: weather, arguments: "{}"}}
---
about: A failed response is an error.
replies:
  - sent: {url: /v1/responses}
    body: |
      data: {"type":"response.failed","response":{"status":"failed","error":{"code":"invalid_prompt","message":"The prompt was refused."}}}
answer: {status: 400, error.message: The prompt was refused.}
