about: DeepSeek and Kimi want reasoning_content on every earlier answer once there are tools.
request:
  messages: [{role: user, content: Hi.}, {role: assistant, content: Hello.}, {role: user, content: Go.}]
replies:
  - sent: {messages.2.reasoning_content: absent}
    status: 400
    body: '{"error":{"message":"The `reasoning_content` in the thinking mode must be passed back to the API.","type":"invalid_request_error"}}'
  - sent: {messages.2.reasoning_content: " "}
    body: |
      data: {"choices":[{"delta":{"reasoning_content":"Let me "}}]}

      data: {"choices":[{"delta":{"reasoning_content":"try.","tool_calls":[{"index":0,"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]},"finish_reason":"tool_calls"}]}
  - sent: {messages.2.reasoning_content: " ", messages.4.reasoning_content: Let me try.}
    say: Done.
answer: {content: Done.}
