"""What the proxy costs a program, beside other recording proxies in the same run."""

import argparse
import contextlib
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import upstream
import workload

LAPS = 10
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


@dataclass
class Proxy:
    """A recorder's arguments, with places for its port and the model's origin."""

    name: str
    record: str
    replay: str
    program: Path


@contextlib.contextmanager
def listening(proxy: Proxy, line: str, origin: str, folder: str) -> Iterator[tuple[str, int]]:
    """Yields the base URL of a proxy in front of the scripted model, and its process id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(proxy.program.absolute()), *line.format(port=port, origin=origin).split()]
    environment = {"PATH": os.environ["PATH"], "HOME": folder, "OPENAI_BASE_URL": f"{origin}/v1"}
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            while process.poll() is None and not is_listening(port):
                time.sleep(0.05)
            url = f"http://127.0.0.1:{port}/v1"
            if proxy.name == "evalharness":
                assert process.stdout
                line = next(line for line in process.stdout if line.startswith("export OPENAI_BASE_URL="))
                url = line.strip().partition("=")[2]
            yield url, process.pid
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_ms(pid: int) -> float:
    """Of all its threads, on Linux."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def said(reply: bytes) -> tuple[str, list[str]]:
    """A peer may write the same reply in other bytes."""
    message = json.loads(reply)["choices"][0]["message"]
    return message["content"] or "", [call["function"]["name"] for call in message.get("tool_calls", [])]


def row(proxy: Proxy, origin: str, bodies: list[bytes]) -> str:
    direct = Client(f"{origin}/v1")
    with tempfile.TemporaryDirectory() as folder:
        with listening(proxy, proxy.record, origin, folder) as (url, _):
            client = Client(url, "all")
            # In turns, so that both meet the same load on the machine.
            pairs = [(direct.post(body), client.post(body)) for body in bodies]
        added = statistics.median(through for _, (_, through) in pairs) - statistics.median(
            without for (_, without), _ in pairs
        )
        with listening(proxy, proxy.replay, origin, folder) as (url, pid):
            client = Client(url)
            before = cpu_ms(pid)
            for _ in range(LAPS):
                if [said(client.post(body)[0]) for body in bodies] != [said(reply) for (reply, _), _ in pairs]:
                    sys.exit(f"{proxy.name} replayed another reply than the model gave")
            cpu = (cpu_ms(pid) - before) / (LAPS * len(bodies))
    return f"| {proxy.name} | {added:.3f} | {cpu:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--aimock", type=Path, help="the `llmock` of the npm package @copilotkit/aimock")
    parser.add_argument("--mitmproxy", type=Path, help="mitmproxy's `mitmdump`")
    parser.add_argument("--cases", type=int, default=100)
    args = parser.parse_args()
    own, aimock = "--db bench.db --listen {port}", "-p {port} -f . --log-level silent"
    mitmproxy = "-q --mode reverse:{origin} --listen-host 127.0.0.1 -p {port}"
    from_file = "-S flows --set server_replay_reuse=true --set server_replay_extra=404"
    proxies = [
        Proxy("evalharness", f"record {own}", f"replay all --live-tools {own}", args.binary),
        Proxy("aimock", aimock + " --record --provider-openai {origin}", f"{aimock} --strict", args.aimock),
        Proxy("mitmproxy", f"{mitmproxy} -w flows", f"{mitmproxy} {from_file}", args.mitmproxy),
    ]
    with upstream.running() as origin:
        bodies = [body for case in range(args.cases) for body in requests_of(Client(f"{origin}/v1"), case)]
        print("| Proxy | Ms that recording adds to the median call | CPU ms of a replayed request |\n|---|--:|--:|")
        for proxy in proxies:
            if proxy.program:
                print(row(proxy, origin, bodies), flush=True)


if __name__ == "__main__":
    main()
