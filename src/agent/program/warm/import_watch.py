"""Watches what libraries do as they are imported, to tell which trials a fork of that state can serve."""

from __future__ import annotations

import functools
import mmap
import os
import random
import sys
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from leading_imports import is_installed, is_library

# What each trial would have to do anew, by the name of its audit event.
EFFECTS = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.getaddrinfo"), "uses the network"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"), "starts a process"),
    **dict.fromkeys(("open", "os.mkdir", "os.remove", "os.rename", "sqlite3.connect"), "writes a file"),
    "os.chdir": "changes the working folder",
    "_thread.start_new_thread": "starts a thread",
    "_thread.start_joinable_thread": "starts a thread",
}
# What these draw as they are imported is a salt or a private name, which no request or answer shows.
PRIVATE_DRAWS = {"aiohttp", "anthropic", "langsmith", "litellm", "multiprocessing", "openai", "opentelemetry", "rich"}
SYSTEM_FOLDERS = ("/usr/lib", "/usr/share/", "/lib/", "/etc/", "/proc/", "/sys/", "/dev/")


def state_of(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def process_state() -> tuple[int, int]:
    """How many threads and open files there are."""
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def leaves_no_trace(args: tuple[Any, ...]) -> bool:
    """`tempfile` finds its folder by writing a file there and removing it."""
    is_probe = any(frame.f_code.co_name == "_get_default_tempdir" for frame, _ in traceback.walk_stack(sys._getframe()))
    return is_probe or "__pycache__" in str(args) or os.devnull in args


class Watch:
    """`refuse` is told why no fork will do, before the import has its effect."""

    def __init__(self, refuse: Callable[[str], NoReturn]) -> None:
        self.refuse = refuse
        self.folder = os.getcwd()
        self.uses_folder = any(os.path.join(path, "").startswith(os.path.join(self.folder, "")) for path in sys.path)
        self.variables: set[str] = set()
        self.lists_variables = False
        self.files: dict[str, object] = {}
        # The names that no native library holds. Forks share this memory, so each name is searched for once.
        self._cleared = mmap.mmap(-1, 1 << 16)
        # It keeps step with `random` for as long as that makes only private draws.
        self._chance = random.Random()
        self._is_on = False
        self._replaced: list[tuple[Any, str, Any]] = []

    def __enter__(self) -> Watch:
        self._before = process_state(), set(sys.modules)
        self._chance.setstate(random.getstate())
        sys.addaudithook(self._audit)
        for name in ("__getitem__", "__setitem__"):
            self._observe(type(os.environ), name, lambda _, key, *value: self.variables.add(os.fsdecode(key)))
        self._observe(type(os.environ), "__iter__", lambda _: setattr(self, "lists_variables", True))
        self._observe(os, "getcwd", lambda: setattr(self, "uses_folder", True))
        for name in ("stat", "lstat", "access", "listdir", "scandir"):
            self._observe(os, name, lambda path=".", *rest: self._look_at(path))
        for owner, name in ((os, "urandom"), (random, "_urandom")):
            self._observe(owner, name, lambda size: self._draw())
        self._observe(random.Random, "seed", lambda _, seed=None, *version: self._draw() if seed is None else None)
        self._observe(random, "getrandbits", self._draw_bits)
        self._is_on = True
        return self

    def __exit__(self, *failure: object) -> None:
        self._is_on = False
        for owner, name, original in self._replaced:
            setattr(owner, name, original)
        process, modules = self._before
        if process_state() != process:
            self.refuse("an import leaves a thread running or a file open")
        if random.getstate() != self._chance.getstate():
            self.refuse("an import uses `random`")
        for name in set(sys.modules) - modules:
            spec = object.__getattribute__(sys.modules[name], "__dict__").get("__spec__") if sys.modules[name] else None
            if spec and not is_library(spec):
                self.refuse(f"a library imports the project's own `{name}`")

    def depend_on(self, path: str) -> None:
        self.files[path] = state_of(path)

    def objection(self, folder: str, variables: list[str]) -> str | None:
        """Why the imports may have gone otherwise in that folder, or with other values for those variables."""
        if self.uses_folder and os.path.realpath(folder) != self.folder:
            return "an import looks at the working folder"
        if name := next(filter(self.may_read, variables), None):
            return f"an import may read {name}"
        return next((f"{path} has changed" for path, was in self.files.items() if state_of(path) != was), None)

    def may_read(self, name: str) -> bool:
        if self.lists_variables or name in self.variables or name.startswith(("PYTHON", "LD_", "LC_")):
            return True
        return not self._is_clear_of_native_code(name)

    def _is_clear_of_native_code(self, name: str) -> bool:
        entry, end = b"=%s=" % os.fsencode(name), self._cleared.find(b"\0", 0)
        # The C library reads `PWD` only to spell the working folder.
        if name == "PWD" or self._cleared.find(entry, 0, end) >= 0:
            return True
        if is_in_native_code(name):
            return False
        if end + len(entry) < len(self._cleared):
            self._cleared[end : end + len(entry)] = entry
        return True

    def _observe(self, owner: Any, name: str, observer: Callable[..., object]) -> None:
        original = getattr(owner, name)

        # A library may keep this under a name of its own.
        @functools.wraps(original)
        def observed(*args: Any, **kwargs: Any) -> Any:
            if self._is_on:
                observer(*args)
            return original(*args, **kwargs)

        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in supported:
                supported.add(observed)
        self._replaced.append((owner, name, original))
        setattr(owner, name, observed)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._is_on or event not in EFFECTS:
            return
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            self._look_at(args[0])
        elif not (isinstance(args[0] if args else None, int) or leaves_no_trace(args)):
            self.refuse(f"an import {EFFECTS[event]}")

    def _look_at(self, path: Any) -> None:
        name = "/dev/" if isinstance(path, int) else os.fsdecode(path or ".")
        self.uses_folder |= not os.path.isabs(name)
        if not (name.startswith(SYSTEM_FOLDERS) or is_installed(name)):
            self._is_on = False
            path = os.path.join(self.folder, name)
            # The folders on `sys.path` are searched by many imports, and change whenever a trial writes there.
            if not os.path.isdir(path):
                self.depend_on(path)
            self._is_on = True

    def _draw_bits(self, count: int) -> None:
        self._draw()
        self._chance.getrandbits(count)

    def _draw(self) -> None:
        frame = sys._getframe()
        while frame.f_code.co_name != "<module>" and frame.f_back:
            frame = frame.f_back
        if (name := frame.f_globals.get("__name__", "")).partition(".")[0] not in PRIVATE_DRAWS:
            self.refuse(f"`{name}` draws random numbers as it is imported")


def is_in_native_code(name: str) -> bool:
    """No hook sees `getenv` in C, but the name that it is given stands in the library's file."""
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps if " r-x" in line}
    for path in filter(os.path.isfile, paths):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find(os.fsencode(name)) >= 0:
                return True
    return False
