"""Points this process's model clients at the endpoint, and back."""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import os
import socket
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from .endpoint import Endpoint


class Harness:
    """Starts its endpoint on first use, so that a run with no marked test starts nothing."""

    def __init__(self, start: Callable[[], Endpoint]) -> None:
        self._start = start
        self._endpoint: Endpoint | None = None
        self._connected_with: dict[str, str] | None = None
        self._connection: dict[str, Any] = {}
        # Each variable that is set here: its own value, and the one in its place.
        self._replaced: dict[str, tuple[str | None, str]] = {}
        self._guards = pytest.MonkeyPatch()
        self._pointed_for: str | None = None
        self.bypassed: str | None = None

    @property
    def is_started(self) -> bool:
        return self._endpoint is not None

    def ask(self, op: str, **fields: object) -> dict[str, Any]:
        if not self._endpoint:
            self._endpoint = self._start()
            self._let_dotenv_through()
        return self._endpoint.ask(op, **fields)

    def point(self, purpose: str) -> None:
        """For a `test`, no real key is left in a replay. A client made in `imports` may serve any test."""
        if self._pointed_for == purpose:
            return
        self.restore()
        own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        if own != self._connected_with:
            readable = {name: value for name, value in own.items() if _is_text(name + value)}
            self._connection, self._connected_with = self.ask("connect", env=readable), own
        keys = {name: key for name, key in self._connection["keys"].items() if purpose == "test" or not own.get(name)}
        roots = self._connection["public_roots"] if purpose == "imports" else {}
        for name, value in (self._connection["variables"] | keys | roots).items():
            self._replaced[name], os.environ[name] = (own.get(name), value), value
        if purpose == "test":
            self._guard(socket, "getaddrinfo", lambda host=None, port=None, *_, **__: (host, port))
            self._guard(socket.socket, "connect", lambda _, address: address)
        self._pointed_for = purpose

    def restore(self) -> None:
        """A variable that the project has set meanwhile keeps that value."""
        for name, (own, ours) in self._replaced.items():
            if os.environ.get(name) == ours:
                if own is None:
                    del os.environ[name]
                else:
                    os.environ[name] = own
        self._replaced, self._pointed_for = {}, None
        self._guards.undo()

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        purpose = self._pointed_for
        self.restore()
        try:
            yield
        finally:
            if purpose:
                self.point(purpose)

    @contextlib.contextmanager
    def pointed_only_in_imports(self) -> Iterator[None]:
        """For a file with no marked test: its own code sees the real variables, and the modules that it shares ours."""
        original = builtins.__import__

        def importing(*args: Any, **kwargs: Any) -> Any:
            nonlocal original
            builtins.__import__ = original
            self.point("imports")
            try:
                return original(*args, **kwargs)
            finally:
                self.restore()
                original, builtins.__import__ = builtins.__import__, importing

        with self.restored():
            builtins.__import__ = importing
            try:
                yield
            finally:
                builtins.__import__ = original

    def close(self) -> None:
        endpoint, self._endpoint, self._connected_with = self._endpoint, None, None
        if endpoint:
            endpoint.close()
        self.restore()

    def _guard(self, owner: object, name: str, address_in: Callable[..., Any]) -> None:
        """Keeps a client that was made with a provider's own address from paying for an unrecorded call."""
        original = getattr(owner, name)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            address = address_in(*args, **kwargs)
            host, port = address[:2] if isinstance(address, tuple) else (None, None)
            place = f"{host.decode() if isinstance(host, bytes) else host}:{port}"
            if place in self._connection["providers"]:
                self.bypassed = (
                    f"a client tried to reach {place} without evalharness. It must read HTTPS_PROXY or a "
                    "variable such as OPENAI_BASE_URL, and be made at import, in a fixture or in a marked test"
                )
                raise ConnectionRefusedError(f"evalharness: {self.bypassed}")
            return original(*args, **kwargs)

        self._guards.setattr(owner, name, guarded)

    def _let_dotenv_through(self) -> None:
        """`load_dotenv` leaves a variable alone if it is set, so ours would hide the project's keys and addresses."""
        with contextlib.suppress(ImportError, AttributeError):
            loader = importlib.import_module("dotenv.main").DotEnv
            original = loader.set_as_environment_variables

            @functools.wraps(original)
            def load(*args: Any) -> Any:
                with self.restored():
                    return original(*args)

            loader.set_as_environment_variables = load


def _is_text(text: str) -> bool:
    """Bytes that are not UTF-8 stand in a variable as lone surrogates."""
    return text.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in text)
