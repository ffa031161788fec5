"""An agent on the OpenAI Agents SDK that hands off to another, while a guardrail runs beside it."""

import asyncio
import os
import sys
from pathlib import Path

import evalharness
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    Runner,
    function_tool,
    input_guardrail,
)

MODEL = "gpt-4o-mini"


@function_tool
@evalharness.tool
def refund(order_id: str) -> str:
    """Refunds an order."""
    with Path(os.environ["HOME"], "ledger").open("a") as ledger:
        print(order_id, file=ledger)
    return "refunded"


@input_guardrail
async def screen(_context: object, _agent: object, question: object) -> GuardrailFunctionOutput:
    verdict = await Runner.run(Agent(name="guard", instructions="You guard.", model=MODEL), str(question))
    return GuardrailFunctionOutput(output_info=None, tripwire_triggered=verdict.final_output == "blocked")


shipping = Agent(name="shipping", instructions="You ship.", model=MODEL)
desk = Agent(
    name="desk",
    instructions="You refund.",
    model=MODEL,
    tools=[refund],
    handoffs=[shipping],
    input_guardrails=[screen],
)


async def answer(question: str) -> object:
    try:
        return (await Runner.run(desk, question)).final_output
    except InputGuardrailTripwireTriggered:
        return "I cannot help with that."


print(asyncio.run(answer(sys.stdin.read())))
