"""What the proxy costs a program: `proxy.py BINARY [CASES]`, on a release build."""

import contextlib
import http.client
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import upstream
import workload

LAPS = 50
TOOLS = [{"type": "function", "function": tool} for tool in workload.TOOLS]


class Client:
    """Calls one base URL over one kept-alive connection."""

    def __init__(self, base_url: str, label: str | None = None) -> None:
        url = urlsplit(base_url)
        self.connection, self.path = (
            http.client.HTTPConnection(url.netloc),
            f"{url.path}/chat/completions",
        )
        self.headers = {
            "content-type": "application/json",
            "authorization": "Bearer a-key-for-the-benchmark",
        }
        if label:
            self.headers["x-evalharness-trace"] = label

    def post(self, body: bytes) -> tuple[bytes, float]:
        """The reply, and how many milliseconds it took."""
        started = time.perf_counter()
        self.connection.request("POST", self.path, body, self.headers)
        response = self.connection.getresponse()
        reply = response.read()
        if response.status != 200:
            sys.exit(f"HTTP {response.status}: {reply.decode()}")
        return reply, (time.perf_counter() - started) * 1000


def requests_of(client: Client, case: int) -> Iterator[bytes]:
    """Runs one case's loop, and yields the body of each round."""
    messages: list[Any] = [
        {"role": "system", "content": workload.SYSTEM},
        {"role": "user", "content": workload.question(case)},
    ]
    while messages[-1]["role"] != "assistant":
        body = json.dumps({"model": workload.MODEL, "messages": messages, "tools": TOOLS}).encode()
        yield body
        messages.append(json.loads(client.post(body)[0])["choices"][0]["message"])
        for call in messages[-1].get("tool_calls", []):
            result = workload.tool_result(
                call["function"]["name"],
                json.loads(call["function"]["arguments"])["key"],
            )
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


@contextlib.contextmanager
def listening(command: list[str], model_url: str) -> Iterator[str]:
    """Yields the base URL of a proxy in front of the scripted model."""
    environment = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": model_url}
    with subprocess.Popen([*command, "--listen", "0"], stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert process.stdout
            line = next(line for line in process.stdout if line.startswith("export OPENAI_BASE_URL="))
            yield line.strip().partition("=")[2]
        finally:
            process.terminate()


def children_cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1000


def main(binary: str, cases: int) -> None:
    with upstream.running() as origin, tempfile.TemporaryDirectory() as folder:
        model_url, store = f"{origin}/v1", ["--db", str(Path(folder, "bench.db"))]
        direct = Client(model_url)
        bodies = [body for case in range(cases) for body in requests_of(direct, case)]

        with listening([binary, "record", *store], model_url) as url:
            proxied, labelled = Client(url), Client(url, "all")
            # In turns, so that both meet the same load on the machine.
            pairs = [(direct.post(body)[1], proxied.post(body)[1]) for body in bodies]
            replies = [labelled.post(body)[0] for body in bodies]
        without, through = (statistics.median(times) for times in zip(*pairs, strict=True))

        before = children_cpu_ms()
        with listening([binary, "replay", "all", "--live-tools", *store], model_url) as url:
            client = Client(url)
            for _ in range(LAPS):
                if [client.post(body)[0] for body in bodies] != replies:
                    sys.exit("a replayed reply differs from the recorded one")
        cpu = (children_cpu_ms() - before) / (LAPS * len(bodies))

    print(
        f"recording adds {through - without:.3f} ms to the median call ({without:.3f} ms direct, {len(bodies)} calls)"
    )
    print(f"a replayed request costs {cpu:.3f} ms of CPU (whole process, {LAPS * len(bodies)} requests)")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100)
