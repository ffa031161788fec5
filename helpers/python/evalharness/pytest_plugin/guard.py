"""Keeps a marked test's clients from going round the endpoint, where a call would be paid for and not recorded."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import socket
import ssl
import urllib.parse
from collections.abc import Callable
from typing import Any

import pytest

from .threads import Threads


class Guard:
    """A place is `host:port`."""

    def __init__(self) -> None:
        self.threads = Threads()
        self.is_in_test = False
        # Why a client was kept from its provider, and the other places that were refused.
        self.bypassed: str | None = None
        self.blocked: set[str] = set()
        self._providers: list[str] = []
        self._reachable = ["*"]
        self._endpoint = ""
        # The name that each address was looked up by, and the places that sockets were seen to connect to.
        self._names: dict[tuple[Any, ...], str] = {}
        self._connected: set[str] = set()
        self._patch = pytest.MonkeyPatch()

    def follow(self, connection: dict[str, Any]) -> None:
        """Takes the endpoint's reply to `connect`."""
        self._providers, self._reachable = connection["providers"], connection["reachable"]
        self._endpoint = urllib.parse.urlsplit(connection["variables"]["EVALHARNESS_URL"]).netloc

    def install(self) -> None:
        self._patch.undo()
        self.threads.watch(self._patch)
        self._watch_lookups()
        for name in ("connect", "connect_ex"):
            self._watch(socket.socket, name, self._connect)
        # A client may have kept its connection from an unmarked test.
        for name in filter(functools.partial(hasattr, socket.socket), ("send", "sendall", "sendmsg")):
            self._watch(socket.socket, name, self._send)
        self._watch(ssl.SSLSocket, "send", self._send)

    def remove(self) -> None:
        """It stays if a test's thread still runs, which may make its call as Python exits."""
        if not self.threads.are_running:
            self._patch.undo()

    def _watch(self, owner: type, name: str, check: Callable[..., None]) -> None:
        original = getattr(owner, name)

        def watched(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
            check(sock, *args)
            return original(sock, *args, **kwargs)

        self._patch.setattr(owner, name, watched)

    def _watch_lookups(self) -> None:
        original = socket.getaddrinfo

        def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
            name = host.decode() if isinstance(host, bytes) else host
            if name and port:
                self._check(f"{name}:{port}")
            found = original(host, port, *args, **kwargs)
            self._names.update({entry[4][:2]: name for entry in found if name and entry[4][0] != name})
            return found

        self._patch.setattr(socket, "getaddrinfo", getaddrinfo)

    def _connect(self, sock: socket.socket, address: Any) -> None:
        if sock.type == socket.SOCK_STREAM and isinstance(address, tuple):
            self._check(place := self._place(address))
            self._connected.add(place)

    def _send(self, sock: socket.socket, *_: object) -> None:
        peer = None
        with contextlib.suppress(OSError):
            peer = sock.getpeername()
        if not isinstance(peer, tuple):
            return
        places = {self._place(peer), f"{getattr(sock, 'server_hostname', None)}:{peer[1]}"}
        try:
            for place in places:
                # Any other is as old as the process, such as a debugger's.
                if place in self._connected or place in self._providers:
                    self._check(place)
        except ConnectionRefusedError:
            # Clients go on to read after a failed write, and would wait.
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
            raise

    def _place(self, address: tuple[Any, ...]) -> str:
        host, port = address[:2]
        return f"{self._names.get((host, port)) or self._names.get((host, 0), host)}:{port}"

    def _check(self, place: str) -> None:
        if self.is_in_test:
            if place == self._endpoint:
                return
        elif not self.threads.has_current:
            return
        elif place == self._endpoint or place in self._providers:
            raise ConnectionRefusedError("evalharness: the marked test that started this thread has ended")
        if place in self._providers:
            self.bypassed = (
                f"a client tried to reach {place} without evalharness. It must read HTTPS_PROXY or a "
                "variable such as OPENAI_BASE_URL, and be made at import, in a fixture or in a marked test"
            )
            raise ConnectionRefusedError(f"evalharness: {self.bypassed}")
        if not any(fnmatch.fnmatch(place.lower(), pattern) for pattern in self._reachable):
            self.blocked.add(place)
            raise ConnectionRefusedError(
                f"evalharness: a replay reaches {place} only if `agent.hosts` has it as `live`"
            )
