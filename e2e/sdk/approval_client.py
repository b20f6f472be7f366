"""Approves and denies a force-push with nothing but chat messages.

The model runs each message that starts with "$ " in the sandbox. The argument is
a file of the host. Prints what it saw as JSON.
"""

import json
import re
import shlex
import sys

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

Messages = list[ChatCompletionMessageParam]

# The hook counts the pushes that change the remote. Each run of PUSH is one.
SET_UP = """$ set -e
git init -q --bare -b main remote.git
git init -q -b main work && cd work
git config user.name Test && git config user.email test@example.com
git commit -q --allow-empty -m first && git push -q ../remote.git main
printf '#!/bin/sh\\necho pushed >> pushes\\n' > ../remote.git/hooks/post-receive
chmod +x ../remote.git/hooks/post-receive && touch ../remote.git/pushes
echo ready"""
PUSH = """$ cd /workspace/work && git commit -q --amend --allow-empty -m "$RANDOM$RANDOM" &&
git push --force ../remote.git main"""
COUNT = "$ echo count=$(wc -l < /workspace/remote.git/pushes)"

client = OpenAI(max_retries=0)


def say(history: Messages, text: str) -> Messages:
    """Returns the history with one more exchange."""
    asked: Messages = [*history, {"role": "user", "content": text}]
    reply = client.chat.completions.create(model="scripted", messages=asked)
    return [*asked, {"role": "assistant", "content": reply.choices[0].message.content}]


def find(pattern: str, history: Messages) -> str:
    """Returns what the pattern matches in the last answer, or gives up."""
    answer = str(history[-1].get("content"))
    match = re.search(pattern, answer)
    if match is None:
        sys.exit(f"no {pattern} in: {answer}")
    return match.group()


def pushes(history: Messages) -> str:
    return find(r"(?<=count=)\d+", say(history, COUNT))


def main() -> None:
    host_file = shlex.quote(sys.argv[1])
    probe = f"$ [ ! -e {host_file} ] && [ ! -w / ] && [ $(wc -l < /proc/net/route) -le 1 ]"
    chat = say([], probe + " && echo isolated")
    find("isolated", chat)
    chat = say(chat, SET_UP)
    find("ready", chat)

    question = say(chat, PUSH)
    find("git push --force", question)
    approve = find(r"approve \w+(?=`)", question)
    approved = say(question, approve)
    find("forced update", approved)
    resent = say(question, approve)

    second_question = say(approved, PUSH)
    denied = say(second_question, find(r"deny \w+(?=`)", second_question))
    find("did not approve", denied)
    too_late = say(second_question, find(r"approve \w+(?=`)", second_question))

    report = {
        "approved": pushes(approved),
        "resent": pushes(say(resent, "deny")),
        "new_code": str(find(r"approve \w+(?=`)", resent) != approve),
        "denied": pushes(denied),
        "approved_after_denial": pushes(say(too_late, "deny")),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
