"""The workload's agent as a worker: `worker_agent.py SECONDS` sleeps that long before it serves."""

import http.client
import json
import os
import sys
import time
import urllib.parse
from typing import Any

import evalharness
import workload


def wrapped(name: str) -> Any:
    return evalharness.tool(lambda key: workload.tool_result(name, key), name=name)


FUNCTIONS = {name: wrapped(name) for name in workload.TOOL_NAMES}
TOOLS = [{"type": "function", "function": tool} for tool in workload.TOOLS]
BASE = urllib.parse.urlsplit(os.environ["MOCK_BASE_URL"])
CONNECTION = http.client.HTTPConnection(BASE.netloc)


def answer(turn: evalharness.Turn) -> str:
    messages = [{"role": "system", "content": workload.SYSTEM}, {"role": "user", "content": turn.input}]
    while True:
        body = json.dumps({"model": workload.MODEL, "messages": messages, "tools": TOOLS})
        CONNECTION.request("POST", f"{BASE.path}/chat/completions", body, {"content-type": "application/json"})
        message = json.load(CONNECTION.getresponse())["choices"][0]["message"]
        if message["content"]:
            return str(message["content"])
        messages.append(message)
        for call in message["tool_calls"]:
            result = FUNCTIONS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


time.sleep(float(sys.argv[1]))
evalharness.serve(answer)
