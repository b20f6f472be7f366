about: The model runs a command and reports its output. Recorded from llama.cpp's server with HuggingFaceTB/SmolLM2-135M-Instruct.
answer:
  content: It printed 5555.
  toolgate.tool_calls.#.outcome:
    - ok
key:
  tools:
    - terminal
replies:
  - body: '{"choices":[{"finish_reason":"tool_calls","index":0,"message":{"role":"assistant","content":"","tool_calls":[{"type":"function","function":{"name":"run_bash","arguments":"{\"command\": \"expr 1234 + 4321\"}"},"id":"pPWjFJjiFZ6qdCFO7QAM5MNUAuo7gL5s"}]}}],"created":1798179626,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":42,"prompt_tokens":466,"total_tokens":508,"prompt_tokens_details":{"cached_tokens":0}},"id":"chatcmpl-RUY5ax3cyZJXhVgLTUgyR55rYZGoiyuE","timings":{"cache_n":0,"prompt_n":466,"prompt_ms":2133.618,"prompt_per_token_ms":4.57857939914163,"prompt_per_second":218.40835613497825,"predicted_n":42,"predicted_ms":2624.164,"predicted_per_token_ms":62.480095238095245,"predicted_per_second":16.00509724239796}}'
    status: 200
  - body: '{"choices":[{"finish_reason":"stop","index":0,"message":{"role":"assistant","content":"It printed 5555."}}],"created":1798179628,"model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion","usage":{"completion_tokens":9,"prompt_tokens":539,"total_tokens":548,"prompt_tokens_details":{"cached_tokens":507}},"id":"chatcmpl-BnxOziqKtCYjdnLyWtqkM8Om1jjmGVHJ","timings":{"cache_n":507,"prompt_n":32,"prompt_ms":1603.623,"prompt_per_token_ms":50.11321875,"prompt_per_second":19.954814816200564,"predicted_n":9,"predicted_ms":546.455,"predicted_per_token_ms":60.717222222222226,"predicted_per_second":16.469791657135538}}'
    status: 200
request:
  max_tokens: 64
  messages:
    - content: 'Run this: expr 1234 + 4321'
      role: user
  stream: false
  temperature: 0
  tool_choice: required
