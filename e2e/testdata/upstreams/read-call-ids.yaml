about: An empty id is minted in the form that Mistral takes. Ids that exist are kept, even if they repeat.
replies:
  - body: |
      {"choices":[{"message":{"tool_calls":[
        {"id":"","function":{"name":"run_bash","arguments":"{\"command\":\"echo one\"}"}},
        {"id":"functions.run_bash:0","function":{"name":"run_bash","arguments":"{\"command\":\"echo two\"}"}},
        {"id":"functions.run_bash:0","function":{"name":"run_bash","arguments":"{\"command\":\"echo three\"}"}}]}}]}
  - sent:
      messages.2.tool_calls.0.id: /^[A-Za-z0-9]{9}$/
      messages.3.tool_call_id: /^[A-Za-z0-9]{9}$/
      messages.4.tool_call_id: functions.run_bash:0
      messages.4.content: /two/
      messages.5.tool_call_id: functions.run_bash:0
      messages.5.content: /three/
    say: Done.
answer: {content: Done.}
