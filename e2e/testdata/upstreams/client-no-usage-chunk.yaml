about: A loop that reads choices[0] gets no chunk without choices, unless it asks for usage.
request: {stream: true, stream_options: null}
replies:
  - say: Yes.
answer: {content: Yes., usage: absent, raw: 'not /"choices":\[\]/'}
