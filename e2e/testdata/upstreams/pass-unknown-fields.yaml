about: Fields that the proxy does not know survive in both directions.
request:
  top_k: 40
  messages: [{role: user, content: Go., cache_control: {type: ephemeral}}]
replies:
  - sent: {top_k: 40, messages.1.cache_control: {type: ephemeral}}
    body: '{"provider":"p","choices":[{"stop_reason":7,"message":{"content":"Yes.","annotations":[{"type":"url_citation"}]}}],"usage":{"prompt_tokens":1,"completion_tokens":1,"queue_time":0.5}}'
answer: {raw: '/"annotations":\[{"type":"url_citation"}\].*"stop_reason":7.*"provider":"p"/', usage.queue_time: 0.5}
