about: It is never sent without a stream.
request: {stream: false}
replies:
  - {sent: {stream_options: absent}, say: Yes.}
answer: {content: Yes.}
