"""A refund desk on the OpenAI SDK. It reads a question on stdin and prints the answer."""

import json
import sys
from pathlib import Path

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolParam

import evalharness

SYSTEM = "You work at a shop's refund desk. Use the refund tool when asked for a refund. Answer in one sentence."
TOOLS: list[ChatCompletionToolParam] = [
    {
        "type": "function",
        "function": {
            "name": "refund",
            "description": "Refund an order.",
            "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
        },
    }
]
ORDERS = {"A17": 25, "B42": 80}


@evalharness.tool
def refund(order_id: str) -> dict[str, object]:
    """Runs while recording, and never in a replay."""
    if order_id not in ORDERS:
        return {"error": "no such order"}
    with Path(__file__).with_name("refunds.log").open("a") as ledger:
        print(order_id, ORDERS[order_id], file=ledger)
    return {"refunded_usd": ORDERS[order_id]}


def answer(question: str) -> str:
    client = OpenAI()
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": question},
    ]
    while True:
        reply = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=TOOLS, temperature=0, max_completion_tokens=96
        )
        message = reply.choices[0].message
        calls = [call for call in message.tool_calls or [] if call.type == "function"]
        if not calls:
            return message.content or ""
        messages.append(message.to_dict())  # type: ignore[arg-type]
        for call in calls:
            result = refund(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
