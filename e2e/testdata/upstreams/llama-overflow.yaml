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
  - body: '{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"The capital of France is Paris."}}],"created":1798179635,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":8,"prompt_tokens":506,"total_tokens":514,"prompt_tokens_details":{"cached_tokens":103}},"id":"chatcmpl-DuK9Uth3X6WFiqM2GTKDfLXsDgpNhra1","timings":{"cache_n":103,"prompt_n":403,"prompt_ms":1967.579,"prompt_per_token_ms":4.882330024813895,"prompt_per_second":204.82023847581218,"predicted_n":8,"predicted_ms":494.424,"predicted_per_token_ms":61.803,"predicted_per_second":16.18044431500089}}'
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
  stream: false
  temperature: 0
