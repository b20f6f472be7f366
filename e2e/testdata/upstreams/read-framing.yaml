about: Comments, CRLF, no space after the colon, a huge event, null fields and blank lines before a body are all fine.
replies:
  - crlf: true
    body: |
      : OPENROUTER PROCESSING

      data:{"id":null,"choices":null,"usage":null,"error":null}

      data:{"choices":[]}

      data:{"choices":[{"index":null,"delta":null}]}

      data:{"choices":[{"delta":{"role":"","content":null,"tool_calls":[{"index":0,"id":"a","type":"","function":{"name":"write_file","arguments":"{\"path\":\"big\",\"content\":\"<<70000 x z>>\"}"}}]}}]}

      data:[DONE]
  - run: wc -c big
  - sent: {messages.5.content: /70000 big/}
    body: "\n\n\n{\"choices\":[{\"message\":{\"content\":\"Written.\",\"tool_calls\":null}}]}"
answer: {content: Written., finish: stop}
