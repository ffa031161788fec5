"""Points this process's model clients at the endpoint, and back."""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pytest

from .endpoint import Endpoint
from .guard import Guard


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
        # The variables that the endpoint has ever stood in front of.
        self._addresses: set[str] = set()
        self._following = pytest.MonkeyPatch()
        self._pointed_for: str | None = None
        self.guard = Guard()

    @property
    def is_started(self) -> bool:
        return self._endpoint is not None

    def ask(self, op: str, **fields: object) -> dict[str, Any]:
        if not self._endpoint:
            self._endpoint = self._start()
            self._let_dotenv_through()
            self.guard.install()
        return self._endpoint.ask(op, **fields)

    def point(self, purpose: str) -> None:
        """For a `test`, no real key is left in a replay. A client made in `imports` may serve any test."""
        if self._pointed_for == purpose and self.is_started:
            return
        self._put_back()
        own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        if own != self._connected_with:
            readable = {name: value for name, value in own.items() if _is_text(name + value)}
            self._connection, self._connected_with = self.ask("connect", env=readable), own
            self._sent.update(own.items())
            self._addresses.update(self._connection["variables"])
            self.guard.follow(self._connection)
        keys = {
            name: key
            for name, key in self._connection["keys"].items()
            if self._needs_stand_in(name, own.get(name), purpose)
        }
        roots = self._connection["public_roots"] if purpose == "imports" else {}
        for name, value in (self._connection["variables"] | keys | roots).items():
            self._replaced[name], os.environ[name] = (own.get(name), value), value
            self._stood_for[name, value] = own.get(name)
        self._follow_variables(purpose)
        self._pointed_for, self.guard.is_in_test = purpose, purpose == "test"

    def restore(self) -> None:
        self._put_back()
        self.guard.is_in_test = False

    def _put_back(self) -> None:
        self._following.undo()
        self._unset(list(self._replaced))
        self._pointed_for = None

    def _unset(self, names: Iterable[str]) -> None:
        """A variable that the project has set meanwhile keeps that value."""
        for name in names:
            own, ours = self._replaced.pop(name)
            if os.environ.get(name) == ours:
                if own is None:
                    del os.environ[name]
                else:
                    os.environ[name] = own

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        purpose = self._pointed_for
        self._put_back()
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

    def stop(self) -> None:
        """The addresses stay, so the teardown of a test that was cut short reaches no provider."""
        endpoint, self._endpoint, self._connected_with = self._endpoint, None, None
        if endpoint:
            endpoint.close()
            # Its certificates are gone.
            self._following.undo()
            self._unset(self._replaced.keys() & self._connection.get("public_roots", ()))

    def close(self) -> None:
        self.stop()
        self.restore()
        self.guard.remove()

    def _needs_stand_in(self, name: str, key: str | None, purpose: str) -> bool:
        return not key or (purpose == "test" and (name, key) not in self._set_by_tests)

    def _follow_variables(self, purpose: str) -> None:
        """The endpoint must stand in front of a base URL that the project sets, and mask a secret."""
        original = type(os.environ).__setitem__

        def set_variable(variables: Any, name: str, value: str) -> None:
            original(variables, name, value)
            if variables is not os.environ or name.startswith("PYTEST_"):
                return
            if (name, value) in self._stood_for:
                self._replaced[name] = self._stood_for[name, value], value
            elif name in self._addresses or (name, value) not in self._sent:
                if purpose == "test":
                    self._set_by_tests.add((name, value))
                self._put_back()
                self.point(purpose)

        def set_default(variables: Any, name: str, value: str) -> Any:
            if name not in variables or self._replaced.get(name) == (None, variables[name]):
                variables[name] = value
            return variables[name]

        self._following.setattr(type(os.environ), "setdefault", set_default)
        self._following.setattr(type(os.environ), "__setitem__", set_variable)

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
