"""Records and replays each test that is marked `@pytest.mark.evalharness`."""

from __future__ import annotations

import pytest

from .discovery import may_have_marked_tests
from .hooks import MARKER, Hooks
from .trace import ToolCall, Trace

__all__ = ["ToolCall", "Trace"]

MODES = ("replay", "record", "rerecord", "accept", "prune")
_HOOKS = pytest.StashKey[Hooks]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("evalharness").addoption(
        "--evalharness",
        choices=MODES,
        default="replay",
        help="replay marked tests (the default), record what is missing or changed, rerecord everything, "
        "accept their rounds and cost as the baseline, or prune the recordings that they no longer use",
    )


# This runs after the plug-ins that load variables, which go first, and before pytest's own, which goes last.
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if may_have_marked_tests(early_config):
        _hooks(early_config).point_imports()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}: record this test's model calls, and replay them from then on")
    hooks = _hooks(config)
    hooks.harness.restore()
    config.pluginmanager.register(hooks)


@pytest.fixture
def trace(request: pytest.FixtureRequest) -> Trace:
    """The rounds, tool calls and cost of this test so far."""
    if not request.node.get_closest_marker(MARKER):
        pytest.fail(f"the `trace` fixture needs @pytest.mark.{MARKER} on its test", pytrace=False)
    return Trace(_hooks(request.config).harness)


def _hooks(config: pytest.Config) -> Hooks:
    if _HOOKS not in config.stash:
        config.stash[_HOOKS] = Hooks(config)
    return config.stash[_HOOKS]
