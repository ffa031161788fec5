"""Imports a program's libraries, then forks once for each trial and runs the program as the interpreter would.

It writes a JSON line for each event. A waiting fork reads one line, with its trial's folder and variables.
"""

from __future__ import annotations

import _io
import atexit
import builtins
import contextlib
import gc
import json
import os
import runpy
import select
import signal
import sys
import threading
import types
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any, NoReturn

from import_watch import Watch
from leading_imports import Reader, Stop, is_library, own_modules
from pages import LIBC, WrittenPages
from warm_up import warm_up

# The streams that it was started with move here, out of the way of the program's own files.
REQUESTS, REPLIES = 200, 201


def tell(event: object) -> None:
    os.write(REPLIES, json.dumps(event).encode() + b"\n")


def refuse(why: str) -> NoReturn:
    tell({"cold": why})
    os._exit(0)


class Program:
    """A script or, after `-m`, a module. Making it sets up the interpreter as its command line would."""

    def __init__(self, words: list[str]) -> None:
        self.module = words[1] if words[0] == "-m" else None
        self.script = os.path.join(os.getcwd(), words[0])
        self.home = os.getcwd() if self.module else os.path.dirname(os.path.realpath(self.script))
        sys.argv = ["-m", *words[2:]] if self.module else words
        sys.orig_argv = [*sys.orig_argv[: sys.orig_argv.index("-c")], *words]
        if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
            sys.path.insert(0, self.home)
        main = types.ModuleType("__main__")
        vars(main).update(__builtins__=builtins, __annotations__={})
        if not self.module:
            vars(main).update(
                __file__=self.script, __cached__=None, __loader__=SourceFileLoader("__main__", self.script)
            )
        sys.modules["__main__"] = main

    def import_libraries(self, reader: Reader, watch: Watch) -> str:
        """Returns how far it got."""
        watch.uses_folder |= not os.path.isabs(sys.argv[0])
        try:
            if self.module:
                if any(map(is_library, own_modules(self.module)[:1])):
                    refuse("its module is an installed one")
                self.read_module(reader, self.module)
            else:
                with open(self.script, "rb") as file:
                    self.code = compile(file.read(), self.script, "exec", dont_inherit=True)
                reader.read_file(self.script, "")
        except Stop:
            return reader.place
        return "its end"

    def read_module(self, reader: Reader, module: str) -> None:
        """Its packages are imported before `__main__` has a file, which decides where dotenv looks for its own."""
        found, main = own_modules(f"{module}.__main__"), vars(sys.modules["__main__"])
        name = ".".join(f"{module}.__main__".split(".")[: len(found)])
        if not name.startswith(module) or not found[-1].origin:
            raise Stop
        if "." in name:
            reader.read_module(name.rpartition(".")[0])
        main["__file__"] = sys.argv[0] = found[-1].origin
        try:
            reader.read_module(name)
        finally:
            del main["__file__"]
            sys.argv[0] = "-m"

    def run(self) -> int:
        """Returns its exit code, or minus the signal that it must end by."""
        try:
            if self.module:
                runpy._run_module_as_main(self.module)  # type: ignore[attr-defined]
            else:
                exec(self.code, vars(sys.modules["__main__"]))
        except SystemExit as leaving:
            if leaving.code is None or isinstance(leaving.code, int):
                return (leaving.code or 0) & 0xFF
            print(leaving.code, file=sys.stderr)
            return 1
        except BaseException as error:
            frames = error.__traceback__ and error.__traceback__.tb_next
            try:
                sys.excepthook(type(error), error.with_traceback(frames), frames)
            except SystemExit as leaving:
                return leaving.code & 0xFF if isinstance(leaving.code, int) else int(leaving.code is not None)
            return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
        return 0


def capture(descriptor: int) -> int:
    # Interpreters that are built for old systems have no `os.memfd_create`.
    file: int = LIBC.memfd_create(b"output", 0)
    os.dup2(file, descriptor)
    return file


def captured(file: int) -> bytes:
    flush()
    with open(file, "rb") as content:
        content.seek(0)
        return content.read()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    LIBC.fflush(None)


def leave(code: int, shared_modules: int, pages: WrittenPages) -> NoReturn:
    """Shuts down as the interpreter does, but leaves the libraries' objects alone: freeing them takes long."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    flush()
    files = [one for one in gc.get_objects() if issubclass(type(one), _io._IOBase)]
    while len(sys.modules) > shared_modules:
        sys.modules.popitem()
    # That module was made before the fork, so the collector takes all that it holds to be in use.
    names = vars(sys.modules["__main__"])
    for name in reversed(list(names)):
        if not (name.startswith("__") or issubclass(type(names[name]), (types.ModuleType, types.FunctionType, type))):
            names[name] = None
    gc.collect()
    flush()
    # A file that wraps another was opened after it.
    for file in reversed(files):
        with contextlib.suppress(Exception):
            file.close()
    with contextlib.suppress(Exception):
        pages.learn()
    if code < 0:
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def wait_for_trial(watch: Watch) -> None:
    """Returns with the trial's streams, folder and variables in place."""
    os.setpgid(0, 0)
    (stdin, feed), (printed, stdout), (logged, stderr) = os.pipe(), os.pipe(), os.pipe()
    tell({"waiting": {"pid": os.getpid(), "pipes": [feed, printed, logged]}})
    line = b""
    while not line.endswith(b"\n"):
        line += os.read(REQUESTS, 1 << 16) or os._exit(0)
    trial: dict[str, Any] = json.loads(line)
    if objection := watch.objection(trial["folder"], list(trial["variables"])):
        refuse(objection)
    os.chdir(trial["folder"])
    for name, value in trial["variables"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    tell("started")
    for target, pipe in enumerate((stdin, stdout, stderr)):
        os.dup2(pipe, target)
    for descriptor in (stdin, feed, printed, stdout, logged, stderr, REQUESTS, REPLIES):
        os.close(descriptor)


def main(words: list[str], own_imports: set[str]) -> NoReturn:
    """`own_imports` names the modules that were loaded for this server alone."""
    os.dup2(0, REQUESTS, inheritable=False)
    os.dup2(1, REPLIES, inheritable=False)
    if sys.implementation.name != "cpython" or sys.version_info[:2] < (3, 10):
        refuse("its interpreter is not CPython 3.10 or later")
    os.close(capture(0))
    stdout, stderr = capture(1), capture(2)
    program = Program(words)
    for name in {name.partition(".")[0] for name in own_imports}:
        if (spec := PathFinder.find_spec(name, [program.home])) and spec.origin:
            refuse(f"the project has a `{name}` of its own")
    reader, collects = Reader(), gc.isenabled()
    gc.disable()
    try:
        with Watch(refuse) as watch:
            place = program.import_libraries(reader, watch)
    except BaseException as error:
        refuse(f"reading it or importing its libraries raises {type(error).__name__}")
    if unseen := min(filter(watch.may_read, reader.loaded_before_imports), default=None):
        refuse(f"an import may read {unseen}, which `load_dotenv` sets")
    if objection := reader.objection():
        refuse(objection)
    if captured(stdout):
        refuse("an import prints")
    warnings = captured(stderr)
    tell({"imported": place})
    for file in warm_up():
        watch.depend_on(file)
    flush()
    if threading.active_count() > 1:
        refuse("its SDK starts a thread")
    shared_modules = len(sys.modules)
    pages = WrittenPages()
    gc.freeze()
    # With nothing to look at, this only empties the free lists, which each fork would otherwise do as it ends.
    gc.collect()
    while pid := os.fork():
        tell({"exited": os.waitpid(pid, 0)[1]})
        # Nothing can be waiting to be read now, but the end of the input.
        if select.select([REQUESTS], [], [], 0)[0]:
            os._exit(0)
    code = 1
    try:
        pages.copy()
        wait_for_trial(watch)
        os.write(2, warnings)
        if collects:
            gc.enable()
        code = program.run()
    finally:
        leave(code, shared_modules, pages)
