about: Groq's 413 is a rate limit, whatever it says of length.
replies:
  - {status: 413, body: '{"error":{"message":"Request too large on tokens per minute. Please reduce the length of the messages.","type":"tokens","code":"rate_limit_exceeded"}}'}
answer: {status: 413, error.code: rate_limit_exceeded}
