about: Ollama ignores tool_choice. The history is flattened, and no further call runs, whatever the model does.
key: {limits: {iterations: 1}}
replies:
  - run: echo first
  - run: echo second
  - sent: {tools: absent, tool_choice: absent, messages.#.role: [system, user, assistant, user], messages.3.content: /first/}
    say: Summary.
    run: echo third
answer: {content: /^Summary/, finish: stop, calls: absent, toolgate.tool_calls.#: 1}
