about: llama.cpp behind a gateway ignores tools, and the model makes up a result. Its /props says why, and the call is made again by text.
request: {stream: false}
pages:
  /props: '{"chat_template_caps":{"supports_tools":false}}'
replies:
  - {sent: {tools: /run_bash/}, say: "<tool_result>\n41\n</tool_result>"}
  - {sent: {tools: absent, messages.0.content: /You have these tools/}, say: Hello.}
answer: {content: Hello., toolgate.notices.#: 1, usage.prompt_tokens: 2000}
