"""A tool loop on the Anthropic SDK."""

import os
import sys
from typing import Any

from anthropic import Anthropic

client = Anthropic()
schema = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
messages: list[Any] = [{"role": "user", "content": sys.stdin.read()}]
settings: dict[str, Any] = {
    "model": "claude-haiku-4-5",
    "max_tokens": 256,
    "tools": [{"name": "look_up", "input_schema": schema}],
}


def ask() -> Any:
    if os.environ.get("STREAM") != "yes":
        return client.messages.create(messages=messages, **settings)
    with client.messages.stream(messages=messages, **settings) as stream:
        return stream.get_final_message()


while (reply := ask()).stop_reason == "tool_use":
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": f"{block.input['order_id']} is in 杭州"}
        for block in reply.content
        if block.type == "tool_use"
    ]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print(reply.content[0].text)
