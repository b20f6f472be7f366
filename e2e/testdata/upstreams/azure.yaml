about: Azure takes an API version, and opens its streams with a chunk that has no id and no choices.
upstream: {api_version: "2024-10-21", api_key: azure-key}
replies:
  - sent: {url: "/v1/chat/completions?api-version=2024-10-21"}
    body: |
      data: {"id":"","object":"","created":0,"model":"","choices":[],"prompt_filter_results":[{"prompt_index":0}]}

      data: {"id":"chatcmpl-1","created":1,"model":"gpt","choices":[{"index":0,"delta":{"content":"Yes."},"finish_reason":"stop"}]}

      data: {"id":"","choices":[{"index":0,"finish_reason":null,"content_filter_results":{"hate":{"filtered":false}}}]}

      data: [DONE]
answer: {content: Yes., raw: /chatcmpl-1.*content_filter_results.*prompt_filter_results/}
