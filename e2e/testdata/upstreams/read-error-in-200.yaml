about: OpenRouter reports a failure with status 200. It is retried, and then the client is told.
key: {budgets: [{tokens: 1000000, per: total}]}
replies:
  - &failure {body: '{"error":{"code":502,"message":"The provider fell over."}}'}
  - *failure
  - *failure
answer: {status: 502, error.code: upstream_error, error.message: /The provider fell over/}
