about: The model runs a command and reports its output. Recorded from llama.cpp's server with HuggingFaceTB/SmolLM2-135M-Instruct.
answer:
  content: It printed 5555.
  toolgate.tool_calls.#.outcome:
    - ok
key:
  tools:
    - terminal
replies:
  - body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798179628,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"id":"Pn0OZP9edGuHaUE9zpBjdhswfVkjlYeQ","type":"function","function":{"name":"run_bash","arguments":"{"}}]}}],"created":1798179629,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798179629,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"command"}}]}}],"created":1798179629,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798179629,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" \""}}]}}],"created":1798179629,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"expr"}}]}}],"created":1798179629,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" 1"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"2"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"3"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"4"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" +"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" 4"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"3"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"2"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"1"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]}}],"created":1798179630,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"tool_calls","index":0,"delta":{}}],"created":1798179631,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798179631,"id":"chatcmpl-stHcspd1l0PaqWXEemrWS7WlFbBTvAou","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","usage":{"completion_tokens":42,"prompt_tokens":466,"total_tokens":508,"prompt_tokens_details":{"cached_tokens":465}},"timings":{"cache_n":465,"prompt_n":1,"prompt_ms":81.129,"prompt_per_token_ms":81.129,"prompt_per_second":12.326048638587928,"predicted_n":42,"predicted_ms":2695.691,"predicted_per_token_ms":64.18311904761904,"predicted_per_second":15.58042075297206}}

      data: [DONE]

    status: 200
  - body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"It"}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" printed"}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" "}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"5"}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"5"}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"5"}}],"created":1798179632,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"5"}}],"created":1798179633,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"."}}],"created":1798179633,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"stop","index":0,"delta":{}}],"created":1798179633,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798179633,"id":"chatcmpl-mC5mCaMctVzcjVv2ntb6utbcSBkOqRYR","model":"HuggingFaceTB/SmolLM2-135M-Instruct","system_fingerprint":"b1-3c585b3","object":"chat.completion.chunk","usage":{"completion_tokens":9,"prompt_tokens":539,"total_tokens":548,"prompt_tokens_details":{"cached_tokens":507}},"timings":{"cache_n":507,"prompt_n":32,"prompt_ms":1382.591,"prompt_per_token_ms":43.20596875,"prompt_per_second":23.144950314301195,"predicted_n":9,"predicted_ms":554.27,"predicted_per_token_ms":61.58555555555555,"predicted_per_second":16.237573745647428}}

      data: [DONE]

    status: 200
request:
  max_tokens: 64
  messages:
    - content: 'Run this: expr 1234 + 4321'
      role: user
  stream: true
  temperature: 0
  tool_choice: required
