about: A client that parses the content gets no narration and no links beside the JSON.
request: {response_format: {type: json_object}}
replies:
  - {say: Let me work that out., run: mkdir -p outputs && echo 42 > outputs/answer.txt}
  - say: '{"answer":42}'
answer: {content: '{"answer":42}', toolgate.files.#: 1}
