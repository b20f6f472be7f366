"""Has the named Python client work through two turns with tools, unstreamed and streamed, and prints its answers as JSON.

Each client is used as its own guide shows, and finds the proxy by OPENAI_BASE_URL and OPENAI_API_KEY.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from typing import Any

MODEL = "gpt-5"
PROMPTS = ["weather", "again"]


def get_weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"sunny in {city}"


def openai_sdk(stream: bool) -> list[str]:
    import openai

    client = openai.OpenAI(_strict_response_validation=True)
    tools = [{"type": "function", "name": "get_weather", "parameters": {"type": "object"}}]

    def ask(**request: Any) -> Any:
        if not stream:
            return client.responses.create(model=MODEL, tools=tools, **request)
        with client.responses.stream(model=MODEL, tools=tools, **request) as events:
            return events.get_final_response()

    answers, previous = [], None
    for prompt in PROMPTS:
        response = ask(input=prompt, previous_response_id=previous, instructions=f"The user says {prompt}.")
        for call in [item for item in response.output if item.type == "function_call"]:
            output = get_weather(**json.loads(call.arguments))
            result = {"type": "function_call_output", "call_id": call.call_id, "output": output}
            response = ask(input=[result], previous_response_id=response.id)
        answers.append(response.output_text)
        previous = response.id
    return answers


def agents_sdk(stream: bool) -> list[str]:
    import agents

    agent = agents.Agent(name="Forecaster", model=MODEL, tools=[agents.function_tool(get_weather)])

    async def converse() -> list[str]:
        answers, history = [], []
        for prompt in PROMPTS:
            history.append({"role": "user", "content": prompt})
            if stream:
                result = agents.Runner.run_streamed(agent, history)
                async for _ in result.stream_events():
                    pass
            else:
                result = await agents.Runner.run(agent, history)
            answers.append(result.final_output)
            history = result.to_input_list()
        return answers

    return LOOP.run_until_complete(converse())


def pydantic_ai(stream: bool) -> list[str]:
    from pydantic_ai import Agent

    agent = Agent(f"openai:{MODEL}", tools=[get_weather])

    async def drain(_: Any, events: Any) -> None:
        async for _ in events:
            pass

    answers, history = [], None
    for prompt in PROMPTS:
        run = agent.run(prompt, message_history=history, event_stream_handler=drain if stream else None)
        result = LOOP.run_until_complete(run)
        answers.append(result.output)
        history = result.all_messages()
    return answers


def langchain(stream: bool) -> list[str]:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model=MODEL, reasoning={"effort": "low"}, streaming=stream), [get_weather])
    answers, history = [], []
    for prompt in PROMPTS:
        history = agent.invoke({"messages": [*history, {"role": "user", "content": prompt}]})["messages"]
        answers.append(history[-1].text)
    return answers


def llm_library(stream: bool) -> list[str]:
    import llm

    conversation = llm.get_model().conversation(tools=[get_weather])
    return [conversation.chain(prompt, stream=stream).text().strip() for prompt in PROMPTS]


LOOP = asyncio.new_event_loop()
CLIENTS: dict[str, Callable[[bool], list[str]]] = {
    "openai": openai_sdk,
    "agents": agents_sdk,
    "pydantic-ai": pydantic_ai,
    "langchain": langchain,
    "llm": llm_library,
}
json.dump(CLIENTS[sys.argv[1]](False) + CLIENTS[sys.argv[1]](True), sys.stdout)
