"""Uses files, containers, the code interpreter and the hosted shell as programs written for OpenAI do."""

from typing import Any

import agents
import openai

MODEL = "gpt-5"
SALES = ("sales.csv", b"20\n22\n")
client = openai.OpenAI(_strict_response_validation=True)


def same(got: object, want: object) -> None:
    assert got == want, f"got {got!r}, want {want!r}"


def items(response: Any, kind: str) -> list[Any]:
    return [item for item in response.output if item.type == kind]


def cited(response: Any) -> bytes:
    part = items(response, "message")[-1].content[0]
    (citation,) = part.annotations
    same(citation.filename, "total.txt")
    assert part.text[citation.start_index : citation.end_index].endswith("total.txt"), part
    return client.containers.files.content.retrieve(citation.file_id, container_id=citation.container_id).read()


def automatic_container(file_id: str) -> None:
    tools: Any = [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": [file_id]}}]
    with client.responses.stream(model=MODEL, tools=tools, input="sum", tool_choice="required") as stream:
        events = [event.type for event in stream]
        first = stream.get_final_response()
    assert "response.code_interpreter_call.interpreting" in events, events
    (call,) = items(first, "code_interpreter_call")
    same((call.status, call.outputs[0].logs.strip()), ("completed", "42"))
    same(cited(first), b"42")

    second = client.responses.create(model=MODEL, tools=tools, input="again", previous_response_id=first.id)
    same(second.output_text, "It is 43.")
    same(items(second, "code_interpreter_call")[0].container_id, call.container_id)
    listed = client.containers.files.list(call.container_id, order="asc", limit=1)
    same([file.path for file in listed], ["/workspace/outputs/total.txt", "/workspace/uploads/sales.csv"])


def created_container(file_id: str) -> None:
    container = client.containers.create(name="sales", file_ids=[file_id])
    same([found.id for found in client.containers.list(name="sales")], [container.id])
    tools: Any = [{"type": "code_interpreter", "container": container.id}]
    same(cited(client.responses.create(model=MODEL, tools=tools, input="sum", user="someone")), b"42")

    added = client.containers.files.create(container.id, file=("sales.csv", b"1\n2\n3\n"))
    same(client.containers.files.retrieve(added.id, container_id=container.id).bytes, 6)
    tools = [{"type": "shell", "environment": {"type": "container_reference", "container_id": container.id}}]
    with client.responses.stream(model=MODEL, tools=tools, input="shell") as stream:
        (result,) = items(stream.get_final_response(), "shell_call_output")[0].output
    same((result.stdout.split()[0], result.outcome.exit_code), ("3", 3))

    client.containers.files.delete(added.id, container_id=container.id)
    left = sorted(file.path for file in client.containers.files.list(container.id))
    same(left, ["/workspace/outputs/total.txt", "/workspace/uploads/sales.csv"])
    same(client.containers.files.create(container.id, file_id=file_id).bytes, 6)
    client.containers.delete(container.id)
    same(list(client.containers.list()), [])


def agents_sdk(file_id: str) -> None:
    config: Any = {"type": "code_interpreter", "container": {"type": "auto", "file_ids": [file_id]}}
    agent = agents.Agent(name="Analyst", model=MODEL, tools=[agents.CodeInterpreterTool(tool_config=config)])
    first = agents.Runner.run_sync(agent, "sum")
    assert first.final_output.strip().startswith("It is 42."), first.final_output
    second = agents.Runner.run_sync(agent, [*first.to_input_list(), {"role": "user", "content": "again"}])
    same(second.final_output, "It is 43.")


def state() -> None:
    conversation = client.conversations.create(items=[{"role": "user", "content": "Hello."}], metadata={"a": "b"})
    client.responses.create(model=MODEL, conversation=conversation.id, input="shell")
    same([item.type for item in client.conversations.items.list(conversation.id, limit=2)], ["message"] * 3)
    client.conversations.delete(conversation.id)

    queued = client.responses.create(model=MODEL, input="shell", background=True)
    *_, last = client.responses.retrieve(queued.id, stream=True)
    same((last.type, client.responses.retrieve(queued.id).status), ("response.completed", "completed"))
    same([item.type for item in client.responses.input_items.list(queued.id)], ["message"])
    assert client.responses.input_tokens.count(model=MODEL, input="sum").input_tokens > 0
    client.responses.delete(queued.id)


upload = client.files.create(file=SALES, purpose="user_data")
same(client.files.wait_for_processing(upload.id).bytes, 6)
same([file.id for file in client.files.list()], [upload.id])
same(client.files.content(upload.id).read(), SALES[1])
automatic_container(upload.id)
created_container(upload.id)
agents_sdk(upload.id)
state()
assert client.files.delete(upload.id).deleted
print("ok")
