about: A stream fails after text and a whole call. The call does not run, and the error is the last event.
request: {stream: true}
replies:
  - body: |
      data: {"choices":[{"delta":{"content":"Let me see.","tool_calls":[{"index":0,"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]}}]}

      data: {"error":{"code":"server_error","message":"Provider disconnected."},"choices":[{"delta":{"content":""},"finish_reason":"error"}]}

      data: [DONE]
answer: {content: Let me see., error.code: upstream_error, error.message: /Provider disconnected/}
