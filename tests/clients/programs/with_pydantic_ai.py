"""An agent on Pydantic AI."""

import asyncio
import os
import sys

from pydantic_ai import Agent

agent = Agent("openai:gpt-4o-mini", instructions="You track parcels.")


@agent.tool_plain
def look_up(order_id: str) -> str:
    """Finds a parcel."""
    return f"{order_id} is in 杭州"


async def answer(question: str) -> str:
    if os.environ.get("STREAM") != "yes":
        return (await agent.run(question)).output
    async with agent.run_stream(question) as result:
        return await result.get_output()


print(asyncio.run(answer(sys.stdin.read())))
