about: OpenRouter's fragments are joined by type and index. Encrypted entries stay whole.
replies:
  - body: |
      data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let me ","format":"f","signature":""}]}}]}

      data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"try.","format":"f"}]}}]}

      data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"AAA"},{"type":"reasoning.encrypted","index":0,"data":"BBB"}]}}]}

      data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"c2ln"}]}}]}

      data: {"choices":[{"delta":{"reasoning_details":[],"tool_calls":[{"index":0,"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"true\"}"}}]},"finish_reason":"tool_calls"}]}
  - sent:
      messages.2.reasoning_details:
        - {type: reasoning.text, index: 0, text: Let me try., format: f, signature: c2ln}
        - {type: reasoning.encrypted, index: 0, data: AAA}
        - {type: reasoning.encrypted, index: 0, data: BBB}
    say: Done.
answer: {content: Done.}
