"""An agent on the OpenAI Agents SDK, which speaks the Responses protocol."""

import asyncio
import os
import sys

from agents import Agent, Runner, function_tool


@function_tool
def look_up(order_id: str) -> str:
    """Finds a parcel."""
    return f"{order_id} is in 杭州"


async def answer(question: str) -> object:
    agent = Agent(name="desk", instructions="You track parcels.", model="gpt-4o-mini", tools=[look_up])
    if os.environ.get("STREAM") != "yes":
        return (await Runner.run(agent, question)).final_output
    result = Runner.run_streamed(agent, question)
    async for _ in result.stream_events():
        pass
    return result.final_output


print(asyncio.run(answer(sys.stdin.read())))
