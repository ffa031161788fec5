"""A worker whose input names the wrapped tool to call. The model is told how the call went."""

import asyncio
import dataclasses
import datetime
import json
import os
import urllib.request
from pathlib import Path

import evalharness


@dataclasses.dataclass
class Receipt:
    order: str
    day: datetime.date


class Declined(Exception):
    def __init__(self, code: int, reason: str) -> None:
        super().__init__(f"{reason} ({code})")


def log(line: str) -> None:
    with Path("ledger").open("a") as ledger:
        print(line, file=ledger)


@evalharness.tool(ignore=["connection"])
def refund(connection: object, order: str) -> Receipt:
    log(f"refund {order}")
    return Receipt(order, datetime.date(2026, 8, 24))


@evalharness.tool(name="notify")
async def send_message(order: str) -> str:
    await asyncio.sleep(0)
    log(f"notify {order}")
    return "42"


@evalharness.tool
def charge(order: str) -> None:
    log(f"charge {order}")
    raise Declined(51, "no funds")


async def use(name: str, order: str) -> str:
    if name == "refund":
        return refund(object(), order).day.isoformat()
    if name == "notify":
        return json.dumps(await send_message(order))
    try:
        charge(order)
    except Declined as error:
        return f"declined: {error}"
    return "charged"


async def answer(turn: evalharness.Turn) -> str:
    print("a stray print", end="")
    said = await use(*turn.input.split())
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": said}]}).encode()
    url = f"{os.environ['SCRIPTED_BASE_URL']}/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"})) as reply:
        return str(json.load(reply)["choices"][0]["message"]["content"])


evalharness.serve(answer)
