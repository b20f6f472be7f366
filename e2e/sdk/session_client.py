"""A plain chat app: it keeps the visible messages in a file, and sends no extra header.

Usage: session_client.py HISTORY_FILE MESSAGE... The first message of a conversation
carries a CSV file, and every second answer is streamed. Prints the answers as JSON.
"""

import base64
import json
import sys
from pathlib import Path

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

SALES = b"region,amount\nnorth,1200\nsouth,345\n"

client = OpenAI(max_retries=0)


def with_sales(text: str) -> ChatCompletionMessageParam:
    data = "data:text/csv;base64," + base64.b64encode(SALES).decode()
    return {
        "role": "user",
        "content": [
            {"type": "text", "text": text},
            {"type": "file", "file": {"filename": "sales.csv", "file_data": data}},
        ],
    }


def ask(history: list[ChatCompletionMessageParam]) -> str:
    if len(history) % 4 == 1:
        reply = client.chat.completions.create(model="scripted", messages=history)
        return reply.choices[0].message.content or ""
    chunks = client.chat.completions.create(model="scripted", messages=history, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def main() -> None:
    file = Path(sys.argv[1])
    history: list[ChatCompletionMessageParam] = json.loads(file.read_text()) if file.exists() else []
    answers = []
    for text in sys.argv[2:]:
        history.append({"role": "user", "content": text} if history else with_sales(text))
        answers.append(ask(history))
        history.append({"role": "assistant", "content": answers[-1].strip()})
    file.write_text(json.dumps(history))
    print(json.dumps(answers))


main()
