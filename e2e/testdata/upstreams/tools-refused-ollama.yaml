about: An Ollama model takes no tools. The client's own tools are never withdrawn, so their refusal reaches it.
upstream: {tool_calls: native}
request:
  tools: [{type: function, function: {name: weather}}]
replies:
  - {status: 400, body: &no '{"error":{"message":"library/gemma:2b does not support tools","type":"api_error"}}'}
  - {sent: {tools.#.function.name: [weather]}, status: 400, body: *no}
answer: {status: 400, error.message: /does not support tools/}
