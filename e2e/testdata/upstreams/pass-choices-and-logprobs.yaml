about: Several choices and their logprobs pass through, with no tools added.
request: {n: 2, logprobs: true}
replies:
  - sent: {tools: absent, n: 2}
    body: |
      data: {"choices":[{"index":1,"delta":{"content":"B"},"logprobs":{"content":[{"token":"B"}]}},{"index":0,"delta":{"content":"A"},"logprobs":{"content":[{"token":"A"}]}}]}

      data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"},{"index":1,"delta":{"content":"C"},"logprobs":{"content":[{"token":"C"}]},"finish_reason":"length"}]}
answer: {content: A, finish: stop, raw: '/"index":1.*"token":"B".*"token":"C".*"finish_reason":"length"/'}
