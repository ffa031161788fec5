"""The workload's agent on the OpenAI SDK: a question on stdin, the answer on stdout."""

import json
import sys
from typing import Any

import openai

import workload


def answer(client: openai.OpenAI, question: str) -> tuple[str, list[str]]:
    """Also gives the names of the tools that it called."""
    tools: Any = [{"type": "function", "function": tool} for tool in workload.TOOLS]
    messages: list[Any] = [{"role": "system", "content": workload.SYSTEM}, {"role": "user", "content": question}]
    called: list[str] = []
    while True:
        reply = client.chat.completions.create(model=workload.MODEL, messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content or "", called
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            assert call.type == "function"
            called.append(call.function.name)
            result = workload.tool_result(call.function.name, json.loads(call.function.arguments)["key"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


if __name__ == "__main__":
    print(answer(openai.OpenAI(), sys.stdin.read())[0])
