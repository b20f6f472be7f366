about: >-
  However sloppy the upstream, the stream has one id, the role once, calls from 0 in deltas of their own,
  one usage, no comments and no zero values. The strict checker demands all that.
request:
  stream: true
  tools: [{type: function, function: {name: weather}}]
replies:
  - body: |
      : ping

      data: {"id":"one","choices":[{"delta":{"role":"assistant","content":"Asking."}}],"usage":{"prompt_tokens":5,"completion_tokens":1}}

      data: {"id":"two","error":null,"choices":[{"delta":{"role":"assistant","tool_calls":[{"index":1,"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]}}]}

      data: {"id":"three","choices":[{"delta":{"role":"","content":" Wait.","tool_calls":[{"index":4,"id":"b","type":"","function":{"name":"weather","arguments":"{\"city\":"}}]}}]}

      data: {"choices":[{"delta":{"tool_calls":[{"index":4,"id":"b","function":{"name":"weather","arguments":"\"Oslo\"}"}}]}}],"usage":{"prompt_tokens":5,"completion_tokens":9}}

      data: [DONE]
answer:
  content: Asking. Wait.
  finish: tool_calls
  calls: [{index: 0, id: b, type: function, function: {name: weather, arguments: '{"city":"Oslo"}'}}]
  usage.total_tokens: 14
