"""Has a model vendor's SDK make a call to a stub, so that forks find its late imports and caches ready."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
MESSAGE = {"role": "assistant", "content": "t", "refusal": None, "annotations": [], "tool_calls": [CALL]}
# One reply that reads as text and a tool call in both protocols. An SDK prepares each field when it first meets it.
REPLY = {
    **{"id": "r", "model": "m", "created": 0, "object": "chat.completion", "type": "message", "role": "assistant"},
    "choices": [{"index": 0, "finish_reason": "tool_calls", "logprobs": None, "message": MESSAGE}],
    "content": [{"type": "text", "text": "t"}, {"type": "tool_use", "id": "c", "name": "f", "input": {}}],
    "usage": dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens", "input_tokens", "output_tokens"), 1),
}
# Python speeds a function up once it has run eight times, and making a client runs many just once.
CLIENTS, CALLS = 10, 3


def call_openai(sdk: Any, url: str) -> None:
    with sdk.OpenAI(base_url=url, api_key="k", max_retries=0, timeout=5) as client:
        create = client.chat.completions.create
        tools = [{"type": "function", "function": {"name": "f", "description": "d", "parameters": SCHEMA}}]
        messages = [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]
        for _ in range(CALLS if is_untouched(client, create) else 0):
            reply = create(model="m", messages=messages, tools=tools)
            reply.model_dump()
            result = {"role": "tool", "tool_call_id": "c", "content": "r"}
            messages[2:] = [reply.choices[0].message.model_dump(exclude_none=True), result]


def call_anthropic(sdk: Any, url: str) -> None:
    with sdk.Anthropic(base_url=url, api_key="k", max_retries=0, timeout=5) as client:
        create = client.messages.create
        tools = [{"name": "f", "description": "d", "input_schema": SCHEMA}]
        messages: list[Any] = [{"role": "user", "content": "u"}]
        for _ in range(CALLS if is_untouched(client, create) else 0):
            reply = create(model="m", max_tokens=1, system="s", messages=messages, tools=tools)
            result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "r"}]}
            messages[1:] = [{"role": "assistant", "content": reply.content}, result]


def is_untouched(client: Any, create: Any) -> bool:
    """A tracer or cache that has wrapped the SDK must not see these calls."""
    homes = (type(client).__module__.partition(".")[0], "httpx", "httpx2")
    methods = (create, client.request, client._client.send, client._client._transport.handle_request)
    functions = [method.__func__ if type(method).__name__ == "method" else None for method in methods]
    return all(one and one.__globals__["__name__"].partition(".")[0] in homes for one in functions)


@contextlib.contextmanager
def stub() -> Iterator[str]:
    """Serves one connection on loopback, and yields its address."""
    body = json.dumps(REPLY).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body)

    def serve() -> None:
        with contextlib.suppress(OSError), listener.accept()[0] as connection, connection.makefile("rb") as lines:
            length = 0
            for line in lines:
                if line.lower().startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
                elif not line.strip():
                    lines.read(length)
                    connection.sendall(head + body)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@contextlib.contextmanager
def straight_to_loopback() -> Iterator[None]:
    """A suite may record this machine's hosts, and the stub's calls are no part of a trial."""
    before = os.environ["no_proxy"]
    # The others stay, so that the patterns that a client makes of them are compiled ahead.
    os.environ["no_proxy"] = f"{before},127.0.0.1"
    try:
        yield
    finally:
        os.environ["no_proxy"] = before


@contextlib.contextmanager
def spare_tls_contexts() -> Iterator[list[str]]:
    """Reading certificates takes longer than a whole replay, and every client does it as it is made.

    So contexts like those that were made inside are made ahead, and a fork is handed each at most once. Yields the
    files that they rest on.
    """
    import ssl

    create, kind = ssl.create_default_context, ssl.SSLContext
    files: list[str] = []
    spare: dict[str, list[ssl.SSLContext]] = {}
    for_stub: Callable[..., ssl.SSLContext] | None = functools.cache(create)

    def create_default_context(*args: Any, **kwargs: Any) -> ssl.SSLContext:
        file = kwargs.get("cafile") if not args and len(kwargs) == 1 and ssl.SSLContext is kind else None
        if isinstance(file, str) and spare.get(file):
            return spare[file].pop()
        if isinstance(file, str) and file.startswith("/") and for_stub:
            files.append(file)
            return for_stub(cafile=file)
        return create(*args, **kwargs)

    ssl.create_default_context = create_default_context
    yield files
    for_stub = None
    del files[len(files) // CLIENTS :]
    # Frameworks make an async client beside each sync one.
    for file in files * 2:
        spare.setdefault(file, []).append(create(cafile=file))


def warm_up() -> list[str]:
    """Returns the files that it read."""
    calls: dict[str, Callable[[Any, str], None]] = {"openai": call_openai, "anthropic": call_anthropic}
    if not calls.keys() & sys.modules.keys():
        return []
    with spare_tls_contexts() as files:
        for name in [name for name in calls if name in sys.modules] * CLIENTS:
            # Another version of the SDK may not take these calls, and then only starts less warm.
            with contextlib.suppress(Exception), straight_to_loopback(), stub() as url:
                calls[name](sys.modules[name], url)
    return files
