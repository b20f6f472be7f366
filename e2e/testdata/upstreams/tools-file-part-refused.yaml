about: vLLM takes no file parts. The PDF is in uploads/ all the same, so the model is told of it in words.
request:
  messages: [{role: user, content: [{type: text, text: Read it.}, {type: file, file: {filename: a.pdf, file_data: "data:application/pdf;base64,JVBERi0xLjQK"}}]}]
replies:
  - {status: 400, body: '{"object":"error","message":"Unknown part type: file","code":400}'}
  - {sent: {messages.1.content: /^Read it.*uploads/a.pdf/, messages: not /JVBER/}, say: Yes.}
answer: {content: Yes., toolgate.notices.0: /cannot see attached files/}
