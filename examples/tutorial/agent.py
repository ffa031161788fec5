"""A shop's triage agent. It reads a ticket on stdin, hands it to a team, and prints what it did."""

import json
import sys
from pathlib import Path

from openai import OpenAI
from openai.types.chat import ChatCompletionToolParam

import evalharness

HERE = Path(__file__).parent
ASSIGN: ChatCompletionToolParam = {
    "type": "function",
    "function": {
        "name": "assign",
        "description": "Assign the ticket to a team.",
        "parameters": {
            "type": "object",
            "properties": {"team": {"type": "string", "enum": ["billing", "shipping", "security"]}},
            "required": ["team"],
        },
    },
}


@evalharness.tool
def assign(team: str) -> str:
    with (HERE / "assigned.log").open("a") as log:
        print(team, file=log)
    return f"Assigned to {team}."


def triage(ticket: str) -> str:
    reply = OpenAI().chat.completions.create(
        model="gpt-4o-mini",
        messages=[{"role": "system", "content": (HERE / "prompt.md").read_text()}, {"role": "user", "content": ticket}],
        tools=[ASSIGN],
        temperature=0,
        max_completion_tokens=48,
    )
    message = reply.choices[0].message
    calls = [call for call in message.tool_calls or [] if call.type == "function"]
    return " ".join(assign(**json.loads(call.function.arguments)) for call in calls) or message.content or ""


if __name__ == "__main__":
    print(triage(sys.stdin.read()))
