"""Drives the proxy with Anthropic's SDK, which validates every answer and event, and prints what it saw as JSON."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import anthropic
import pydantic

MODEL = sys.argv[1]
WEATHER: Any = {"name": "get_weather", "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}}}
CODE: Any = {"type": "code_execution_20250825", "name": "code_execution"}

client = anthropic.Anthropic(
    base_url=os.environ["OPENAI_BASE_URL"].removesuffix("/v1"),
    api_key=os.environ["OPENAI_API_KEY"],
    max_retries=0,
    _strict_response_validation=True,
)
Ask = Callable[..., Any]


class Answer(pydantic.BaseModel):
    value: int


def user(content: Any) -> Any:
    return {"role": "user", "content": content}


def unstreamed(messages: list[Any], **options: Any) -> Any:
    return client.messages.create(model=MODEL, max_tokens=2000, messages=messages, **options)


def streamed(messages: list[Any], **options: Any) -> Any:
    with client.messages.stream(model=MODEL, max_tokens=2000, messages=messages, **options) as stream:
        return stream.get_final_message()


def last_text(message: Any) -> str:
    return str([block.text for block in message.content if block.type == "text"][-1]).strip().splitlines()[-1]


def two_turns(ask: Ask) -> str:
    """The second turn reads a file that the first one's hidden round wrote."""
    messages = [user("$ echo $((6 * 7)) > kept")]
    first = ask(messages, thinking={"type": "adaptive"})
    assert first.stop_reason == "end_turn" and first.usage.output_tokens > 0
    second = ask([*messages, first.to_param(), user("$ cat kept")], thinking={"type": "adaptive"})
    return f"{second.content[0].type}: {last_text(second)}"


def mixed_round(ask: Ask) -> str:
    messages = [user("weather")]
    first = ask(messages, tools=[WEATHER], thinking={"type": "adaptive"})
    (call,) = (block for block in first.content if block.type == "tool_use")
    assert first.stop_reason == "tool_use"
    result = {"type": "tool_result", "tool_use_id": call.id, "content": f"sunny in {call.input['city']}"}
    return last_text(ask([*messages, first.to_param(), user([result])], tools=[WEATHER], thinking={"type": "adaptive"}))


def code_execution(ask: Ask) -> str:
    upload = client.files.upload(file=("n.txt", b"21", "text/plain"))
    command = "$ mkdir -p outputs; echo $(($(cat uploads/n.txt) * 2)) | tee outputs/twice.txt"
    messages = [user([{"type": "text", "text": command}, {"type": "container_upload", "file_id": upload.id}])]
    first = ask(messages, tools=[CODE])
    (call,) = (block for block in first.content if block.type == "server_tool_use")
    (result,) = (block for block in first.content if block.type == "bash_code_execution_tool_result")
    assert result.tool_use_id == call.id and call.input["command"] == command[2:] and result.content.return_code == 0
    (output,) = result.content.content
    name = client.files.retrieve_metadata(output.file_id).filename
    data = client.files.download(output.file_id).read().decode()
    followed = ask([*messages, first.to_param(), user("$ wc -c < outputs/twice.txt")], tools=[CODE])
    again = ask([user("$ cat outputs/twice.txt")], tools=[CODE], container=first.container.id)
    assert again.container.id == first.container.id
    return " ".join([result.content.stdout.strip(), name, data.strip(), last_text(followed), last_text(again)])


def refusal(call: Callable[[], Any]) -> str:
    try:
        call()
    except anthropic.APIStatusError as error:
        body = pydantic.TypeAdapter(anthropic.types.ErrorResponse).validate_python(error.body)
        return f"{error.status_code} {body.error.type}"
    return "no error"


stranger = client.with_options(api_key="wrong")
report = {
    "parsed": repr(
        client.messages.parse(model=MODEL, max_tokens=2000, messages=[user("json")], output_format=Answer).parsed_output
    ),
    "counted": str(client.messages.count_tokens(model=MODEL, messages=[user("word " * 4000)]).input_tokens > 4000),
    "listed": client.models.retrieve(next(iter(client.models.list())).id).type,
    "wrong_key": refusal(lambda: stranger.messages.create(model=MODEL, max_tokens=50, messages=[user("hi")])),
    "no_messages": refusal(lambda: unstreamed([])),
    "no_container": refusal(lambda: unstreamed([user("hi")], tools=[CODE], container="container_none")),
    "broken_stream": refusal(lambda: streamed([user("break")])),
}
for case in (two_turns, mixed_round, code_execution):
    for ask in (unstreamed, streamed):
        report[f"{case.__name__} {ask.__name__}"] = case(ask)
json.dump(report, sys.stdout)
