about: The client's history has another vendor's signature, and Gemini wants one on each call. It gets the documented stand-in.
request:
  tools: [{type: function, function: {name: weather}}]
  messages:
    - {role: user, content: Go.}
    - {role: assistant, reasoning_details: [{type: reasoning.text, signature: foreign}], tool_calls: [{id: a, type: function, function: {name: weather, arguments: "{}"}}]}
    - {role: tool, tool_call_id: a, content: Sunny.}
replies:
  - {status: 400, body: '{"error":{"message":"Corrupted thought signature."}}'}
  - {sent: {messages: not /foreign/}, status: 400, body: '{"error":{"message":"Function call is missing a thought_signature in functionCall parts."}}'}
  - {sent: {messages.2.tool_calls.0.extra_content.google.thought_signature: skip_thought_signature_validator}, say: Sunny.}
answer: {content: Sunny.}
