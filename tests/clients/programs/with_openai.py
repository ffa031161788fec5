"""A tool loop on the OpenAI SDK's Chat Completions."""

import json
import os
import sys
from typing import Any

from openai import OpenAI

client = OpenAI()
parameters = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
tools: list[Any] = [{"type": "function", "function": {"name": "look_up", "parameters": parameters}}]
messages: list[Any] = [{"role": "user", "content": sys.stdin.read()}]


def ask() -> Any:
    if os.environ.get("STREAM") != "yes":
        return client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=tools)
    with client.chat.completions.stream(model="gpt-4o-mini", messages=messages, tools=tools) as stream:
        return stream.get_final_completion()


while (message := ask().choices[0].message).tool_calls:
    messages.append(message)
    for call in message.tool_calls:
        order_id = json.loads(call.function.arguments)["order_id"]
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"{order_id} is in 杭州"})
print(message.content)
