"""Knows the threads and the pools' tasks that marked tests have started, since those may outlast their test."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable
from concurrent import futures
from typing import Any

import pytest

WAIT_SECONDS = 2


class _Flags(threading.local):
    runs_task = False
    submits = False


class Threads:
    def __init__(self) -> None:
        # Off while a fixture that tests share is set up: its threads serve any test.
        self.is_collecting = False
        self._flags = _Flags()
        self._threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        self._tasks: set[futures.Future[Any]] = set()
        self._unawaited_threads: list[threading.Thread] = []
        self._unawaited_tasks: set[futures.Future[Any]] = set()

    @property
    def has_current(self) -> bool:
        return self._flags.runs_task or threading.current_thread() in self._threads

    @property
    def are_running(self) -> bool:
        return bool(self._tasks) or any(thread in self._threads for thread in threading.enumerate())

    def watch(self, patch: pytest.MonkeyPatch) -> None:
        start, submit = threading.Thread.start, futures.ThreadPoolExecutor.submit

        def watched_start(thread: threading.Thread) -> None:
            # A pool's threads go on to serve other tests.
            is_pooled = self._flags.submits or thread.name.startswith("AnyIO")
            if (self.is_collecting or self.has_current) and not is_pooled:
                self._threads.add(thread)
                if self.is_collecting and not thread.daemon:
                    self._unawaited_threads.append(thread)
            start(thread)

        def watched_submit(pool: Any, /, *args: Any, **kwargs: Any) -> futures.Future[Any]:
            if not (self.is_collecting or self.has_current):
                return submit(pool, *args, **kwargs)
            self._flags.submits = True
            try:
                task = submit(pool, self._run_task, *args, **kwargs)
            finally:
                self._flags.submits = False
            for tasks in (self._tasks, self._unawaited_tasks):
                tasks.add(task)
                task.add_done_callback(tasks.discard)
            return task

        patch.setattr(threading.Thread, "start", watched_start)
        patch.setattr(futures.ThreadPoolExecutor, "submit", watched_submit)

    def wait(self) -> None:
        """Gives them a moment to make their calls while their test is still recorded."""
        deadline = time.monotonic() + WAIT_SECONDS
        futures.wait(self._unawaited_tasks.copy(), WAIT_SECONDS)
        self._unawaited_tasks.clear()
        while self._unawaited_threads:
            if (thread := self._unawaited_threads.pop()).is_alive():
                thread.join(max(0, deadline - time.monotonic()))

    def _run_task(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._flags.runs_task = True
        try:
            return function(*args, **kwargs)
        finally:
            self._flags.runs_task = False
