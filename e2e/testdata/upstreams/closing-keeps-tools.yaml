about: Bedrock needs tools whenever the history has calls, so the closing round keeps them and forbids their use.
key: {limits: {iterations: 1}}
replies:
  - run: "true"
  - sent: {tool_choice: none, tools: /run_bash/}
    say: Summary.
answer: {content: /^Summary/, toolgate.stopped: iterations}
