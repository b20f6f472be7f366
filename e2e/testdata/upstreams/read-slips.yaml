about: A real line break in a string, a template's token in the name and a blank custom beside function are all mended, and the gate sees the mended call.
replies:
  - body: |
      {"choices":[{"message":{"tool_calls":[
        {"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"echo one\necho two\"}"}},
        {"id":"b","function":{"name":"run_bash<|channel|>commentary","arguments":"{\"command\":\"echo three\"}"}},
        {"id":"c","function":{"name":"run_bash","arguments":"{\"command\":\"echo four\"}"},"custom":{"name":"","input":""}},
        {"id":"d","function":{"name":"functions.run_bash","arguments":"{\"command\":\"true\nsudo true\",}"}}]}}]}
  - sent:
      messages.2.tool_calls.#.function.name: [run_bash, run_bash, run_bash, run_bash]
      messages.2: not /custom/
      messages.3.content: /one\ntwo/
    say: Done.
answer: {content: Done., toolgate.tool_calls.#.outcome: [ok, ok, ok, denied]}
