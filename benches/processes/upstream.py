"""A scripted model and its tools on loopback: `upstream.py ROUNDS RESULT_BYTES` prints its port."""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import workload


def reply(raw: bytes, rounds: int) -> str:
    """Calls a tool until the request holds `rounds` - 1 results, then answers."""
    messages = json.loads(raw)["messages"]
    step = sum(message["role"] == "tool" for message in messages)
    case = re.findall(r"\d+", next(message["content"] for message in messages if message["role"] == "user"))[0]
    key = f"{case}-{step}"
    message: dict[str, Any] = {"role": "assistant", "content": f"Order {case}: refund approved, ticket T-{case}."}
    if step < rounds - 1:
        function = {"name": workload.TOOL_NAMES[step % 3], "arguments": json.dumps({"key": key})}
        message |= {"content": None, "tool_calls": [{"id": f"call_{key}", "type": "function", "function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
    usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": 20, "total_tokens": len(raw) // 4 + 20}
    head = {"id": f"chatcmpl-{key}", "created": 1_700_000_000, "model": workload.MODEL, "object": "chat.completion"}
    return json.dumps({**head, "choices": [choice], "usage": usage})


async def serve(rounds: int, result_bytes: int) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                body = await reader.readexactly(int(re.findall(r"(?i)content-length: (\d+)", head)[0]))
                path = head.split()[1]
                if path.startswith("/tools/"):
                    text = workload.tool_result(path.removeprefix("/tools/"), json.loads(body)["key"], result_bytes)
                else:
                    text = reply(body, rounds)
                status = f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {len(text)}\r\n\r\n"
                writer.write((status + text).encode())
        writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextlib.contextmanager
def running(rounds: int = 4, result_bytes: int = 1024) -> Iterator[str]:
    """Yields the server's address."""
    command = [sys.executable, "-B", __file__, str(rounds), str(result_bytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2])))
