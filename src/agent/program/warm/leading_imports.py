"""Imports the libraries that a program imports before it does anything of its own.

None of the project's code runs here: it is only read. Reading stops at the first statement that could change what a
later import does, such as one that sets a variable or `sys.path`, so each library finds what a cold start gives it.
"""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder

# Calls that only read or build a value.
HARMLESS = {
    *("os.getenv", "os.environ.get", "os.path.join", "os.path.dirname", "os.path.abspath", "logging.getLogger"),
    *("re.compile", "dataclass", "dataclasses.dataclass", "field", "Field", "TypeVar", "Path", "pathlib.Path"),
    *("Path(__file__).resolve", "int", "float", "str", "bool", "frozenset", "property", "staticmethod", "classmethod"),
}
LOADS_DOTENV = {f"{module}load_dotenv({flag})" for module in ("", "dotenv.") for flag in ("", "override=True")}
STARTING_VARIABLES = set(os.environ)
PLAIN_STATEMENTS = (ast.Expr, ast.Assign, ast.AnnAssign, ast.Pass, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")


class Stop(Exception):
    """The program's own work begins here."""


def is_installed(path: str) -> bool:
    """An editable install lies elsewhere, so it counts as the project's own."""
    return path.startswith(STANDARD_LIBRARY) or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def is_library(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.has_location and spec.origin else spec.submodule_search_locations or []
    return all(map(is_installed, places))


def own_modules(name: str) -> list[ModuleSpec]:
    """The project's packages that lead to `name`, and its module, as far as they exist."""
    parts, found = name.split("."), []
    spec = importlib.util.find_spec(parts[0])
    while spec:
        found.append(spec)
        if len(found) == len(parts) or spec.submodule_search_locations is None:
            break
        # With its full name, a namespace package would look for its parent, which is not imported.
        spec = PathFinder.find_spec(parts[len(found)], list(spec.submodule_search_locations))
    return found


def parts_that_run(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    later = node.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else []
    for part in ast.iter_child_nodes(node):
        if part not in later:
            yield from parts_that_run(part)


def reads_variables(node: ast.AST) -> bool:
    return getattr(node, "attr", getattr(node, "id", None)) in ("environ", "getenv")


def variables() -> dict[bytes, bytes]:
    """Asking `os.environ` would count as a library's reading of them."""
    return dict(vars(os.environ)["_data"])


def is_harmless(node: ast.AST) -> bool:
    if isinstance(node, ast.stmt) and not isinstance(node, PLAIN_STATEMENTS):
        return False
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return False
    if isinstance(node, ast.Call) and ast.unparse(node.func) not in HARMLESS:
        return False
    decorators = (getattr(one, "func", one) for one in getattr(node, "decorator_list", ()))
    return all(ast.unparse(decorator) in HARMLESS for decorator in decorators)


class Reader:
    def __init__(self) -> None:
        self.files: set[str] = set()
        # The statement that is being read.
        self.place = ""
        # The variables that the program will have loaded by then, and those of them that a library could have seen.
        self.from_dotenv: set[str] = set()
        self.loaded_before_imports: set[str] = set()
        # What the program's statements have read. In a fork they run after all the imports, and must find the same.
        self.variables_read: dict[bytes, bytes] | None = None
        self.members_read: list[tuple[str, str, object]] = []

    def objection(self) -> str | None:
        if self.variables_read not in (None, variables()):
            return "an import sets a variable after the program has read some"
        for name, member, value in self.members_read:
            if vars(sys.modules[name]).get(member) is not value:
                return f"an import replaces `{name}.{member}` after the program has imported it"
        return None

    def read_file(self, path: str, package: str) -> None:
        if path in self.files:
            return
        if not path.endswith(".py"):
            raise Stop
        self.files.add(path)
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(file.read()).body
        for statement in statements:
            self.place = f"{os.path.basename(path)}:{statement.lineno}"
            self.follow(statement, package, path)

    def read_module(self, name: str) -> bool:
        """Returns whether the project has it."""
        found, parts = own_modules(name), name.split(".")
        for depth, spec in enumerate(found, 1):
            if spec.origin:
                self.read_file(spec.origin, ".".join(parts[: depth - (spec.submodule_search_locations is None)]))
        return len(found) == len(parts)

    def follow(self, statement: ast.stmt, package: str, path: str) -> None:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                self.load(alias.name, [])
        elif isinstance(statement, ast.ImportFrom):
            name = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            self.load(name, [alias.name for alias in statement.names])
        elif isinstance(statement, ast.If) and ast.unparse(statement.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
            for other in statement.orelse:
                self.follow(other, package, path)
        elif isinstance(statement, ast.Expr) and ast.unparse(statement) in LOADS_DOTENV and "dotenv" in sys.modules:
            self.read_dotenv(os.path.dirname(path), overrides="override" in ast.unparse(statement))
        elif not all(map(is_harmless, parts_that_run(statement))):
            raise Stop
        elif self.variables_read is None and any(map(reads_variables, parts_that_run(statement))):
            self.variables_read = variables()

    def read_dotenv(self, folder: str, overrides: bool) -> None:
        while not os.path.exists(file := os.path.join(folder, ".env")) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        if os.path.isfile(file):
            names = sys.modules["dotenv"].dotenv_values(file, interpolate=False)
            # Asking `os.environ` would count as a library's reading of the variable.
            self.from_dotenv |= {name for name in names if overrides or name not in STARTING_VARIABLES}
        elif os.path.exists(file):
            raise Stop

    def load(self, name: str, members: list[str]) -> None:
        top = importlib.util.find_spec(name.partition(".")[0])
        if top and is_library(top):
            known = len(sys.modules)
            names = vars(__import__(name, fromlist=members))
            self.members_read += [(name, member, names[member]) for member in members if member in names]
            if len(sys.modules) > known:
                self.loaded_before_imports |= self.from_dotenv
        elif not self.read_module(name):
            raise Stop
        else:
            for member in members:
                self.read_module(f"{name}.{member}")
