about: Usage is asked for on streams, until that is refused.
request: {stream: true, stream_options: null}
replies:
  - sent: {stream_options: {include_usage: true}}
    status: 400
    body: '{"error":{"message":"Unrecognized request argument supplied: stream_options"}}'
  - {sent: {stream_options: absent}, run: "true"}
  - {sent: {stream_options: absent}, say: Yes.}
answer: {content: Yes.}
