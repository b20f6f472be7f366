about: Audio passes through.
request:
  modalities: [text, audio]
  audio: {voice: alloy, format: wav}
  messages: [{role: user, content: [{type: input_audio, input_audio: {data: UklG, format: wav}}]}]
replies:
  - sent: {audio.voice: alloy, messages.1.content.0.input_audio.data: UklG}
    body: '{"choices":[{"message":{"content":null,"audio":{"id":"au","data":"UklG","transcript":"Hi."}}}]}'
answer: {raw: '/"audio":{"id":"au","data":"UklG","transcript":"Hi."}/'}
