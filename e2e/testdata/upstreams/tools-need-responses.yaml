about: OpenAI's newest models take tools with reasoning only on /responses. The effort is kept, and encrypted reasoning is carried along.
request: {reasoning_effort: high}
replies:
  - status: 400
    body: '{"error":{"message":"Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. Please use /v1/responses instead.","type":"invalid_request_error","param":"reasoning_effort","code":null}}'
  - sent:
      url: /v1/responses
      reasoning: {effort: high}
      store: false
      include: [reasoning.encrypted_content]
      tools.#(name=="run_bash").strict: false
      input.1: {role: user, content: Go.}
      messages: absent
      stream_options: absent
    body: |
      event: response.created
      data: {"type":"response.created","response":{"id":"resp_1","created_at":1790000000,"model":"gpt","output":[]}}

      event: response.output_item.done
      data: {"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"gAAA"}}

      event: response.function_call_arguments.delta
      data: {"type":"response.function_call_arguments.delta","output_index":1,"delta":"{\"command\":\"echo $((6*7))\"}"}

      event: response.output_item.done
      data: {"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","id":"fc_1","call_id":"a","name":"run_bash","arguments":"{\"command\":\"echo $((6*7))\"}"}}

      event: response.completed
      data: {"type":"response.completed","response":{"status":"completed","error":null,"output":[{"type":"reasoning"},{"type":"function_call"}],"usage":{"input_tokens":100,"output_tokens":30,"total_tokens":130,"output_tokens_details":{"reasoning_tokens":20}}}}
  - sent:
      url: /v1/responses
      input.2: {type: reasoning, id: rs_1, summary: [], encrypted_content: gAAA}
      input.3: {type: function_call, id: fc_1, call_id: a, name: run_bash, arguments: '{"command":"echo $((6*7))"}'}
      input.4.type: function_call_output
      input.4.call_id: a
      input.4.output: /42/
    body: |
      data: {"type":"response.output_text.delta","delta":"It is "}

      data: {"type":"response.output_text.delta","delta":"42."}

      data: {"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text","text":"It is 42."}]}}

      data: {"type":"response.completed","response":{"status":"completed","output":[{"type":"message"}],"usage":{"input_tokens":150,"input_tokens_details":{"cached_tokens":64},"output_tokens":5}}}
answer:
  content: It is 42.
  raw: not /gAAA/
  usage.total_tokens: 285
  usage.prompt_tokens_details.cached_tokens: 64
  usage.completion_tokens_details.reasoning_tokens: 20
