"""Asks once, with a timeout in seconds and the SDK's own retries, and prints the answer."""

import sys

from openai import OpenAI

client = OpenAI(timeout=float(sys.argv[1]))
answer = client.chat.completions.create(model="scripted", messages=[{"role": "user", "content": "pay"}])
print(answer.choices[0].message.content)
