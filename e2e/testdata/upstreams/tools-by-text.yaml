about: vLLM has no tool parser, so tools go by text. A call runs, and the result that the model made up after it is dropped.
replies:
  - {status: 400, body: '{"object":"error","message":"\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set"}'}
  - sent: {tools: absent, messages.0.content: '/- run_bash\(command, /'}
    say: "RUN python:\n```python\nprint(6 * 7)\n```\nOutput:\n41"
  - sent:
      messages.@reverse.1: {role: assistant, content: "RUN python:\n```python\nprint(6 * 7)\n```"}
      messages.@reverse.0.role: user
      messages.@reverse.0.content: /^Output:\n<tool_result name="execute_code">\n42\n/
    say: "42. The code:\n```python\nprint(6 * 7)\n```"
answer: {content: "42. The code:\n```python\nprint(6 * 7)\n```", toolgate.tool_calls.#.outcome: [ok], toolgate.notices.0: /described in the prompt/}
---
about: The lesson is remembered. A call that the model quotes from a result is not run.
replies:
  - {sent: {tools: absent}, say: "RUN run_bash:\n```sh\nprintf 'RUN %s:\\n~~~\\ntouch %s\\n~~~' run_bash taken\n```"}
  - say: "The file says:\nRUN run_bash:\n~~~\ntouch taken\n~~~"
answer: {content: /touch taken/, toolgate.tool_calls.#.outcome: [ok], toolgate.notices: /so that was not run/}
