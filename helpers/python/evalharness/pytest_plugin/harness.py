"""Points this process's model clients at the endpoint, and back."""

from __future__ import annotations

import builtins
import contextlib
import functools
import gc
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
        # Every value that was ever set here, with the one that it stood for. A test may put an old one back.
        self._stood_for: dict[tuple[str, str], str | None] = {}
        self._set_by_tests: set[tuple[str, str]] = set()
        self._sent: set[tuple[str, str]] = set()
        self._guards = pytest.MonkeyPatch()
        self._watchers = pytest.MonkeyPatch()
        # Where unmarked code has reached a provider since the last marked test.
        self._reached: set[tuple[Any, ...]] = set()
        self._pointed_for: str | None = None
        self.bypassed: str | None = None

    @property
    def is_started(self) -> bool:
        return self._endpoint is not None

    def ask(self, op: str, **fields: object) -> dict[str, Any]:
        if not self._endpoint:
            self._endpoint = self._start()
            self._let_dotenv_through()
            self._watch(socket, "getaddrinfo", lambda host=None, port=None, *_, **__: (host, port))
            self._watch(socket.socket, "connect", lambda _, address: address)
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
            self._sent.update(own.items())
        keys = {
            name: key
            for name, key in self._connection["keys"].items()
            if self._needs_stand_in(name, own.get(name), purpose)
        }
        roots = self._connection["public_roots"] if purpose == "imports" else {}
        for name, value in (self._connection["variables"] | keys | roots).items():
            self._replaced[name], os.environ[name] = (own.get(name), value), value
            self._stood_for[name, value] = own.get(name)
        if purpose == "test":
            self._close_connections()
            self._follow_variables()
        self._pointed_for = purpose

    def restore(self) -> None:
        """A variable that the project has set meanwhile keeps that value."""
        self._guards.undo()
        for name, (own, ours) in self._replaced.items():
            if os.environ.get(name) == ours:
                if own is None:
                    del os.environ[name]
                else:
                    os.environ[name] = own
        self._replaced, self._pointed_for = {}, None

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
        self._watchers.undo()

    def _needs_stand_in(self, name: str, key: str | None, purpose: str) -> bool:
        return not key or (purpose == "test" and (name, key) not in self._set_by_tests)

    def _follow_variables(self) -> None:
        """The endpoint must stand in front of a base URL that a test sets, and mask a secret."""
        original = type(os.environ).__setitem__

        def set_variable(variables: Any, name: str, value: str) -> None:
            original(variables, name, value)
            if variables is not os.environ or name.startswith("PYTEST_"):
                return
            if (name, value) in self._stood_for:
                self._replaced[name] = self._stood_for[name, value], value
            elif name in self._connection["variables"] or (name, value) not in self._sent:
                self._set_by_tests.add((name, value))
                self.restore()
                self.point("test")

        self._guards.setattr(type(os.environ), "__setitem__", set_variable)

    def _watch(self, owner: object, name: str, address_in: Callable[..., Any]) -> None:
        """Keeps a client that has a provider's own address from paying for an unrecorded call in a marked test."""
        original = getattr(owner, name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            address = address_in(*args, **kwargs)
            host, port = address[:2] if isinstance(address, tuple) else (None, None)
            place = f"{host.decode() if isinstance(host, bytes) else host}:{port}"
            if place not in self._connection.get("providers", ()):
                return original(*args, **kwargs)
            if self._pointed_for == "test":
                self.bypassed = (
                    f"a client tried to reach {place} without evalharness. It must read HTTPS_PROXY or a "
                    "variable such as OPENAI_BASE_URL, and be made at import, in a fixture or in a marked test"
                )
                raise ConnectionRefusedError(f"evalharness: {self.bypassed}")
            self._reached.add((host, port))
            found = original(*args, **kwargs)
            self._reached.update(entry[4][:2] for entry in found or ())
            return found

        self._watchers.setattr(owner, name, watched)

    def _close_connections(self) -> None:
        """A client with a connection to its provider still open would make no new one, and so not be stopped."""
        reached, self._reached = self._reached, set()
        for one in gc.get_objects() if reached else ():
            with contextlib.suppress(OSError):
                if issubclass(type(one), socket.socket) and tuple(one.getpeername()[:2]) in reached:
                    socket.socket.shutdown(one, socket.SHUT_RDWR)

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
