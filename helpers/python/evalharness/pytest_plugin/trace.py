"""What the `trace` fixture gives."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from .harness import Harness


@dataclasses.dataclass(frozen=True)
class ToolCall:
    """`result` is `None` until it has gone back to the model, unless the tool is wrapped."""

    name: str
    arguments: Any
    result: str | None
    is_error: bool | None


class Trace:
    """The running test's calls so far, with secrets masked. A figure that is not known is `None`."""

    def __init__(self, harness: Harness) -> None:
        self._harness = harness

    @property
    def rounds(self) -> list[dict[str, Any]]:
        """Each is as in `evalharness show --json`."""
        return list(self._read("trace")["rounds"])

    @property
    def tool_calls(self) -> list[ToolCall]:
        trace = self._read("trace")
        calls = [*trace.get("tool_calls_before_rounds", ()), *(c for one in trace["rounds"] for c in one["tool_calls"])]
        return [ToolCall(call["name"], call["arguments"], call["result"], call["is_error"]) for call in calls]

    @property
    def output(self) -> str:
        """The model's last answer."""
        return str(self._read("trace")["output"])

    @property
    def tokens(self) -> int | None:
        tokens: int | None = self._read("tokens")
        return tokens

    @property
    def cost(self) -> float | None:
        """In US dollars."""
        cost: float | None = self._read("cost_usd")
        return cost

    def expect(self, *checks: str | Mapping[str, Any] | list[Any], **check: Any) -> None:
        """Asserts checks as a suite writes them: `expect("no_loops", {"called": "refund"})`.

        The keywords make one more check, as in `expect(contains="sent", ignore_case=True)`.
        """
        __tracebackhide__ = True
        given = [one for each in checks for one in (each if isinstance(each, list) else [each])]
        if check:
            given.append({name.removesuffix("_"): value for name, value in check.items()})
        if not given:
            raise TypeError("expect() needs a check")
        if failure := self._harness.ask("expect", checks=given, line=sys._getframe(1).f_lineno)["failure"]:
            raise AssertionError(failure)

    def _read(self, field: str) -> Any:
        return self._harness.ask("trace")[field]
