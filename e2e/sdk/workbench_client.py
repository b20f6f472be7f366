"""Sends the file that is named with the question, and prints the answer."""

import base64
import pathlib
import sys

import openai

path = pathlib.Path(sys.argv[1])
file = {"filename": path.name, "file_data": base64.b64encode(path.read_bytes()).decode()}
answer = openai.OpenAI().chat.completions.create(
    model="scripted",
    messages=[{"role": "user", "content": [{"type": "text", "text": "Chart my sales"}, {"type": "file", "file": file}]}],
)
print(answer.choices[0].message.content)
