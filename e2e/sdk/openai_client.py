"""Drives the proxy with Python's openai, and prints what it saw as JSON."""

import json
import sys
from typing import Any

import openai
import pydantic

MODEL = "scripted"
WEATHER: Any = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "strict": True,
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}},
            "required": ["city"],
            "additionalProperties": False,
        },
    },
}

client = openai.OpenAI()


class Answer(pydantic.BaseModel):
    value: int


def user(text: str) -> list[Any]:
    return [{"role": "user", "content": text}]


def unstreamed(messages: list[Any], **options: Any) -> Any:
    return client.chat.completions.create(model=MODEL, messages=messages, **options).choices[0].message


def streamed(messages: list[Any], **options: Any) -> Any:
    with client.chat.completions.stream(model=MODEL, messages=messages, **options) as stream:
        return stream.get_final_completion().choices[0].message


def with_own_tool(ask: Any) -> str:
    messages = user("weather")
    message = ask(messages, tools=[WEATHER])
    messages.append(message)
    for call in message.tool_calls:
        city = json.loads(call.function.arguments)["city"]
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"sunny in {city}"})
    return str(ask(messages, tools=[WEATHER]).content)


def refusal() -> str:
    try:
        client.with_options(api_key="wrong").chat.completions.create(model=MODEL, messages=user("compute"))
    except openai.AuthenticationError as error:
        return f"{error.status_code} {error.code}"
    return "no error"


def broken_stream() -> str:
    try:
        streamed(user("break"))
    except openai.APIError as error:
        return str(error.code)
    return "no error"


def parsed() -> list[object]:
    whole = client.chat.completions.parse(model=MODEL, messages=user("json"), response_format=Answer)
    return [whole.choices[0].message.parsed, streamed(user("json"), response_format=Answer).parsed]


chunks = client.chat.completions.create(model=MODEL, messages=user("compute"), stream=True)
json.dump(
    {
        "unstreamed": unstreamed(user("compute")).content,
        "streamed": streamed(user("compute")).content,
        "chunks": "".join(chunk.choices[0].delta.content or "" for chunk in chunks),
        "own_tool": with_own_tool(unstreamed),
        "own_tool_streamed": with_own_tool(streamed),
        "refusal": refusal(),
        "broken_stream": broken_stream(),
        "parsed": repr(parsed()),
    },
    sys.stdout,
)
