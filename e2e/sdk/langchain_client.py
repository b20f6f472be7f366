"""Drives the proxy with LangChain, and prints what it saw as JSON."""

import json
import sys

import openai
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

MODEL = "scripted"


@tool
def get_weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"sunny in {city}"


def with_own_tool(streaming: bool) -> str:
    agent = create_agent(ChatOpenAI(model=MODEL, streaming=streaming), [get_weather])
    return str(agent.invoke({"messages": [{"role": "user", "content": "weather"}]})["messages"][-1].text)


def streamed(prompt: str) -> str:
    return "".join(chunk.text for chunk in ChatOpenAI(model=MODEL).stream(prompt))


def refusal() -> str:
    try:
        ChatOpenAI(model=MODEL, api_key=SecretStr("wrong")).invoke("compute")
    except openai.AuthenticationError as error:
        return f"{error.status_code} {error.code}"
    return "no error"


def broken_stream() -> str:
    try:
        streamed("break")
    except openai.APIError as error:
        return str(error.code)
    return "no error"


json.dump(
    {
        "unstreamed": ChatOpenAI(model=MODEL).invoke("compute").text,
        "streamed": streamed("compute"),
        "own_tool": with_own_tool(streaming=False),
        "own_tool_streamed": with_own_tool(streaming=True),
        "refusal": refusal(),
        "broken_stream": broken_stream(),
    },
    sys.stdout,
)
