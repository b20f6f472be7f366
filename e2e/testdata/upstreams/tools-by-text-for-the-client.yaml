about: The client's own tools go by text too, and it gets ordinary calls. A model that was told to call one gets a second chance.
upstream: {tool_calls: text}
key: {tools: []}
request:
  tools: [{type: function, function: {name: weather, parameters: {properties: {city: {type: string}}, required: [city]}}}]
  tool_choice: required
replies:
  - {sent: {tools: absent, tool_choice: absent, messages.#: 2}, body: '{"choices":[{"message":{"content":""},"finish_reason":"stop"}]}'}
  - say: "RUN weather:\n```json\n{\"city\": \"Oslo\"}\n```"
answer: {content: "", finish: tool_calls, calls.0.function: {name: weather, arguments: '{"city": "Oslo"}'}, toolgate.notices: absent}
---
about: A JSON format would forbid a call, so it waits for a last call without tools.
request: {tools: [{type: function, function: {name: weather}}], response_format: {type: json_object}}
replies:
  - {sent: {response_format: absent}, say: No need for a tool.}
  - {sent: {response_format.type: json_object, messages.#: 1}, say: "{}"}
answer: {content: "{}"}
