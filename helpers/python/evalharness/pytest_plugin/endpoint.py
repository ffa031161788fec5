"""The `evalharness test-endpoint` process."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sysconfig
import threading
from typing import Any

from .. import HarnessError, _plain


class Endpoint:
    def __init__(self, arguments: list[str], folder: os.PathLike[str]) -> None:
        scripts = [sysconfig.get_path("scripts", scheme) for scheme in _schemes()]
        path = os.pathsep.join([*scripts, *os.get_exec_path()])
        binary = shutil.which(os.environ.get("EVALHARNESS_BIN") or "evalharness", path=path)
        if not binary:
            raise HarnessError("cannot find the `evalharness` command; put it on PATH, or name it in EVALHARNESS_BIN")
        self._turn = threading.Lock()
        # In a session of its own it outlives Ctrl-C, and keeps the calls that are under way.
        self._process = subprocess.Popen(
            [binary, "test-endpoint", *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._unanswered = 0

    def ask(self, op: str, **fields: object) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        request, line = json.dumps({"op": op, **fields}, default=_plain).encode() + b"\n", b""
        with self._turn, contextlib.suppress(OSError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
            # A timeout may have cut an earlier request short, and its reply comes first.
            self._unanswered += 1
            while self._unanswered:
                line = self._process.stdout.readline()
                self._unanswered -= 1
        reply: dict[str, Any] = json.loads(line or '{"error": "the evalharness process has ended"}')
        if "error" in reply:
            raise HarnessError(reply["error"])
        return reply

    def close(self) -> None:
        """Waits until all is on disk. A second Ctrl-C drops the calls under way."""
        try:
            self._process.communicate(b'\n{"op": "close"}\n')
        finally:
            self._process.kill()


def _schemes() -> list[str]:
    return [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
