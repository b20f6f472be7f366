about: Groq and Gemini refuse JSON mode beside tools. The loop runs without the format, and one last call has it.
request: {response_format: {type: json_object}}
replies:
  - {status: 400, body: '{"error":{"message":"json mode cannot be combined with tool/function calling","type":"invalid_request_error","param":"response_format"}}'}
  - sent: {response_format: absent}
    run: echo $((6*7))
  - sent: {response_format: absent}
    say: The answer is 42.
  - sent: {response_format: {type: json_object}, tools: absent, messages.@reverse.0.content: /42/}
    say: '{"answer":42}'
answer: {content: '{"answer":42}', usage.prompt_tokens: 3000}
