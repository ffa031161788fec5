"""W(N): N cases, each three tool calls with 1 KB results and then an answer, under a 2 KB prompt."""

import hashlib
import json
from typing import Any

MODEL = "mock-agent"
CONTAINS, REGEX, TOOL_CALLED = "refund approved", r"ticket T-\d+", "lookup_order"
TOOL_NAMES = ("lookup_order", "lookup_customer", "lookup_policy")
PARAMETERS = {
    "type": "object",
    "properties": {"key": {"type": "string", "description": "Record key."}},
    "required": ["key"],
}
TOOLS: list[dict[str, Any]] = [
    {"name": name, "description": f"Call {name} for one key.", "parameters": PARAMETERS} for name in TOOL_NAMES
]

_POLICY = " ".join(f"Rule {i}: check the order, the customer and the policy before you answer." for i in range(40))
SYSTEM = f"{_POLICY[:1000]} You are a careful support agent. {_POLICY[1000:]}"[:2048]
CHECKS = [{"contains": CONTAINS}, {"regex": REGEX}, {"called": TOOL_CALLED}]


def question(case: int) -> str:
    return f"Please refund order {case}."


def tool_result(name: str, key: str, size: int = 1024) -> str:
    """JSON of about `size` bytes, different for each name and key."""
    rows = [
        {"id": i, "status": "shipped", "ref": hashlib.sha256(f"{name}:{key}:{i}".encode()).hexdigest()[:24]}
        for i in range(size // 68)
    ]
    return json.dumps({"key": key, "rows": rows})


def suite(url: str, cases: int, rounds: int = 4) -> str:
    """The workload as a suite, with `url` tools so that a replay takes their results from the trace."""
    head = {
        "model": f"mock/{MODEL}",
        "providers": {"mock": {"protocol": "openai-chat", "base_url": f"{url}/v1"}},
        "prices": {f"mock/{MODEL}": {"input": 1, "output": 4}},
        "agent": {"system": SYSTEM, "budget": {"rounds": rounds + 1, "tool_calls": rounds, "tokens": 10**12}},
        "tools": [{**tool, "url": f"{url}/tools/{tool['name']}"} for tool in TOOLS],
        "expect": CHECKS,
    }
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in head.items()]
    rows = [f"  - name: c{case}\n    input: {question(case)}\n" for case in range(cases)]
    return "".join([*lines, "cases:\n", *rows])
