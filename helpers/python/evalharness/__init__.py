"""Lets evalharness record and replay a program's own tools, and keep the program alive between trials.

One file with no dependencies, for Python 3.10 and later. Outside the harness `tool` changes nothing.
"""

from __future__ import annotations

import ast
import contextlib
import contextvars
import dataclasses
import datetime
import decimal
import enum
import functools
import http.client
import inspect
import json
import os
import sys
import textwrap
import traceback
import typing
import urllib.parse
import uuid
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar, overload

__all__ = ["HarnessError", "ToolError", "Turn", "serve", "tool", "trace"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_trace: contextvars.ContextVar[str | None] = contextvars.ContextVar("evalharness.trace", default=None)


class HarnessError(RuntimeError):
    """The harness refused a call: it is not in the recording, or the trial is over."""


class ToolError(Exception):
    """A tool's failure that has no class of its own, such as a suite's canned `error`."""


@dataclasses.dataclass(frozen=True)
class Turn:
    """One message from the user. `turn` counts from 1, and `history` holds OpenAI chat messages.

    `input` is its text. `content` is the same, or with an image or a PDF, a list of OpenAI's content parts.
    """

    trial: str
    turn: int
    input: str
    history: list[Any]
    content: Any = None


@overload
def tool(function: _Function, /, *, name: str | None = None, ignore: Collection[str] = ()) -> _Function: ...
@overload
def tool(*, name: str | None = None, ignore: Collection[str] = ()) -> Callable[[_Function], _Function]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, name: str | None = None, ignore: Collection[str] = ()
) -> Any:
    """Makes a function, sync or async, run while recording and be answered from the recording in a replay.

    `name` is the tool's name as the model knows it. `ignore` lists parameters that are no part of the call,
    such as a database handle.
    """
    if function is None:
        return functools.partial(tool, name=name, ignore=ignore)
    if not os.environ.get("EVALHARNESS_URL"):
        return function
    wrapped = _Tool(function, name or function.__name__, {"self", "cls", *ignore})
    _post("wrapped", {"names": [wrapped.name]})

    # Under pytest, the variable is set only at import and in marked tests.
    def call(*args: Any, **kwargs: Any) -> Any:
        if not os.environ.get("EVALHARNESS_URL"):
            return function(*args, **kwargs)
        order = wrapped.begin(args, kwargs)
        if order["action"] == "run":
            with _reporting(order):
                order["result"] = function(*args, **kwargs)
        return wrapped.outcome(order)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        if not os.environ.get("EVALHARNESS_URL"):
            return await function(*args, **kwargs)
        order = wrapped.begin(args, kwargs)
        if order["action"] == "run":
            with _reporting(order):
                order["result"] = await function(*args, **kwargs)
        return wrapped.outcome(order)

    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


@contextlib.contextmanager
def trace(name: str) -> Iterator[None]:
    """Sends `name` as the `x-evalharness-trace` header of the tool calls made inside."""
    token = _trace.set(name)
    try:
        yield
    finally:
        _trace.reset(token)


def serve(answer: Callable[[Turn], object]) -> None:
    """Speaks `agent.io: jsonl` until stdin closes. `answer` may be async; what it prints goes to stderr."""
    import asyncio  # Slow to import, and only a worker needs it.

    sys.stdout.flush()
    with (
        open(os.dup(1), "w", encoding="utf-8") as answers,
        contextlib.closing(asyncio.new_event_loop()) as loop,
    ):
        os.dup2(2, 1)
        for line in sys.stdin.buffer:
            asked = json.loads(line)
            content = asked.get("content", asked["input"])
            turn = Turn(asked["trial"], asked["turn"], asked["input"], asked["history"], content)
            try:
                with trace(turn.trial):
                    output = answer(turn)
                    if inspect.isawaitable(output):
                        output = loop.run_until_complete(output)
                reply = json.dumps({"trial": turn.trial, "output": output}, default=_plain, allow_nan=False)
            except Exception:
                reply = json.dumps({"trial": turn.trial, "error": traceback.format_exc()})
            print(reply, file=answers, flush=True)


@dataclasses.dataclass
class _Tool:
    function: Callable[..., Any]
    name: str
    ignored: set[str]

    @functools.cached_property
    def code(self) -> str | None:
        """Its source and that of the project's functions that it uses. Read late, once all are defined."""
        sources: dict[Any, str] = {}
        _collect(inspect.unwrap(self.function), sources, None)
        return "\n".join(sorted(sources.values())) or None

    def begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        signature = inspect.signature(self.function)
        arguments: dict[str, Any] = {}
        for key, value in signature.bind(*args, **kwargs).arguments.items():
            is_rest = signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD
            arguments.update(value if is_rest else {key: value})
        kept = {key: value for key, value in arguments.items() if key not in self.ignored}
        try:
            return _post("begin", {"name": self.name, "arguments": kept, "code": self.code})
        except TypeError as error:
            raise TypeError(f"{error}; leave it out of `{self.name}` with @tool(ignore=[...])") from None

    def outcome(self, order: dict[str, Any]) -> Any:
        """Goes by what was recorded even while recording, so that a replay takes the same path."""
        if order["action"] == "raise":
            raise _rebuilt(order["error"]) from order.get("cause")
        declared = inspect.signature(self.function).return_annotation
        if isinstance(declared, str):
            # A name that is imported only for type checking cannot be resolved.
            with contextlib.suppress(NameError):
                declared = typing.get_type_hints(self.function)["return"]
        if declared in (str, "str") and "text" in order:
            return order["text"]
        return _restored(order.get("result"), declared)


def _collect(function: Any, sources: dict[Any, str], folder: str | None) -> None:
    """Adds the source of a function or class in `folder`, and of those that it names."""
    try:
        file = os.path.abspath(inspect.getfile(function))
        is_own = folder is None or (file.startswith(folder) and "-packages" not in file[len(folder) :])
        if function in sources or not is_own or file == os.path.abspath(__file__):
            return
        source = sources[function] = textwrap.dedent(inspect.getsource(function))
        tree = ast.parse(source).body[0]
    except (OSError, TypeError, SyntaxError):
        return
    # Decorators, the docstring and comments describe a tool, and do not change what it does.
    lines = dict(enumerate(source.split("\n")[tree.lineno - 1 :], tree.lineno))
    if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        tree.decorator_list = []
        if ast.get_docstring(tree) is not None and (doc := tree.body[0]).lineno > tree.lineno:
            lines = {at: line for at, line in lines.items() if not doc.lineno <= at <= (doc.end_lineno or 0)}
    sources[function] = "\n".join(line.rstrip() for line in lines.values() if line.strip()[:1] not in ("", "#"))
    names = getattr(function, "__globals__", None) or vars(sys.modules[function.__module__])
    for node in ast.walk(tree):
        used = names.get(node.id) if isinstance(node, ast.Name) else None
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            owner = names.get(node.value.id)
            used = vars(owner).get(node.attr) if inspect.ismodule(owner) else None
        if inspect.isfunction(used) or inspect.isclass(used):
            _collect(inspect.unwrap(used), sources, folder or os.path.join(os.path.dirname(file), ""))


@contextlib.contextmanager
def _reporting(order: dict[str, Any]) -> Iterator[None]:
    """Records how a real call went, and leaves `order` as a replay would give it."""
    try:
        yield
        order["result"] = json.loads(json.dumps(order["result"], default=_plain, allow_nan=False))
        ending = {"result": order["result"]}
    except Exception as error:
        order.update(action="raise", error=f"{_class_name(type(error))}: {error}", cause=error)
        ending = {"error": order["error"]}
    _post("end", {"call": order["call"], **ending})


def _post(route: str, body: dict[str, Any]) -> dict[str, Any]:
    url = urllib.parse.urlsplit(os.environ["EVALHARNESS_URL"])
    text = json.dumps(body, default=_plain)
    headers = {"content-type": "application/json"}
    if name := _trace.get():
        headers["x-evalharness-trace"] = name
    with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("POST", f"{url.path.rstrip('/')}/tools/{route}", text, headers)
        response = connection.getresponse()
        reply: dict[str, Any] = json.load(response)
    if response.status != http.client.OK:
        raise HarnessError(reply["error"]["message"])
    return reply


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | os.PathLike):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"a {type(value).__name__} cannot be recorded as JSON")


def _restored(value: Any, declared: Any) -> Any:
    """Undoes `_plain`, as far as the declared type tells how."""
    container, inner = typing.get_origin(declared) or declared, typing.get_args(declared)
    if value is None:
        return None
    if len(inner) == 2 and type(None) in inner:
        return _restored(value, next(kind for kind in inner if kind is not type(None)))
    if container in (list, set, frozenset) and isinstance(value, list):
        return container(_restored(item, inner[0] if inner else None) for item in value)
    if container is tuple and isinstance(value, list):
        return tuple(value)
    if container is dict and inner and isinstance(value, dict):
        return {key: _restored(item, inner[1]) for key, item in value.items()}
    if not isinstance(container, type):
        return value
    if hasattr(container, "model_validate"):
        return container.model_validate(value)
    if dataclasses.is_dataclass(container) and isinstance(value, dict):
        kinds = typing.get_type_hints(container)
        given = (field.name for field in dataclasses.fields(container) if field.init and field.name in value)
        return container(**{key: _restored(value[key], kinds[key]) for key in given})
    if issubclass(container, datetime.date | datetime.time):
        return container.fromisoformat(value)
    return container(value) if issubclass(container, enum.Enum | decimal.Decimal | uuid.UUID) else value


def _class_name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def _rebuilt(text: str) -> Exception:
    """An exception with the recorded class and message. Only classes that are already loaded are used."""
    name, _, message = text.partition(": ")
    kinds: list[type[Exception]] = [Exception]
    while kinds and _class_name(kinds[-1]) != name:
        kinds.extend(kinds.pop().__subclasses__())
    if not kinds:
        return ToolError(text)
    kind = kinds[-1]
    with contextlib.suppress(Exception):
        if str(error := kind(message)) == message:
            return error
    members = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": kind.__module__}
    try:
        alike: type[Exception] = type(kind.__name__, (kind,), members)
        return alike(message)
    except TypeError:
        return ToolError(text)
