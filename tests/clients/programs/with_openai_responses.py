"""A tool loop on the OpenAI SDK's Responses, which leaves the history with the server."""

import json
import os
import sys
from typing import Any

from openai import OpenAI

client = OpenAI()
parameters = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
settings: dict[str, Any] = {
    "model": "gpt-4o-mini",
    "tools": [{"type": "function", "name": "look_up", "parameters": parameters}],
    "input": sys.stdin.read(),
}


def ask() -> Any:
    if os.environ.get("STREAM") != "yes":
        return client.responses.create(**settings)
    with client.responses.stream(**settings) as stream:
        return stream.get_final_response()


reply = ask()
while calls := [item for item in reply.output if item.type == "function_call"]:
    settings["previous_response_id"] = reply.id
    settings["input"] = [
        {
            "type": "function_call_output",
            "call_id": call.call_id,
            "output": f"{json.loads(call.arguments)['order_id']} is in 杭州",
        }
        for call in calls
    ]
    reply = ask()
print(reply.output_text)
