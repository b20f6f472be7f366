about: The server refuses a history that is too long. It is trimmed, and the model answers. Recorded from llama.cpp's server with HuggingFaceTB/SmolLM2-135M-Instruct.
answer:
  content: The capital of France is Paris.
  toolgate.notices.#: 1
key:
  tools:
    - terminal
pages:
  /props: '{"chat_template_caps":{"supports_tools":true}}'
replies:
  - body: '{"error":{"code":400,"message":"request (3476 tokens) exceeds the available context size (2048 tokens), try increasing it","type":"exceed_context_size_error","n_prompt_tokens":3476,"n_ctx":2048}}'
    status: 400
  - body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"The"}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" capital"}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" of"}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" France"}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" is"}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" Paris"}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"."}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"stop","index":0,"delta":{}}],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798179636,"id":"chatcmpl-FIx8FDvMHG5qOg78saci459cwWVGCWux","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","usage":{"completion_tokens":8,"prompt_tokens":506,"total_tokens":514,"prompt_tokens_details":{"cached_tokens":505}},"timings":{"cache_n":505,"prompt_n":1,"prompt_ms":111.764,"prompt_per_token_ms":111.764,"prompt_per_second":8.947424931104829,"predicted_n":8,"predicted_ms":515.883,"predicted_per_token_ms":64.485375,"predicted_per_second":15.507392180009807}}

      data: [DONE]

    status: 200
request:
  max_tokens: 64
  messages:
    - content: 'Remember this: <<1500 x red fox >>'
      role: user
    - content: I will.
      role: assistant
    - content: What is the capital of France?
      role: user
  stream: true
  temperature: 0
