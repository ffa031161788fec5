"""Tells the endpoint where each marked test begins and ends, and reports what it answers."""

from __future__ import annotations

import collections
import dataclasses
import inspect
import os
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .. import HarnessError
from .discovery import mentions_marker
from .endpoint import Endpoint
from .harness import Harness

MARKER = "evalharness"
# Tells xdist's workers when the run began, so that they all record anew as one.
STARTED = "EVALHARNESS_STARTED"


@dataclasses.dataclass
class _Running:
    outcome: str = "passed"
    has_shown_failure: bool = False


class Hooks:
    def __init__(self, config: pytest.Config) -> None:
        self.harness = Harness(self._start)
        self._threads = self.harness.guard.threads
        self._config = config
        self._mode = getattr(config.known_args_namespace, "evalharness", "replay")
        self._points_imports = False
        self._collected: list[pytest.Item] = []
        # The fixtures that some marked test uses, and why any that tests share is not measured.
        self._fixtures: set[str] = set()
        self._fixture_failures: dict[str, str] = {}
        self._running: _Running | None = None
        self._is_passing_through = self._was_interrupted = False
        # Results on their way to a report, which takes them to xdist's controller, and those that have arrived.
        self._unreported: list[str] = []
        self._results: list[str] = []
        self._summary: dict[str, Any] = {}
        config.add_cleanup(self.harness.close)
        if self._mode == "rerecord" and "PYTEST_XDIST_WORKER" not in os.environ:
            patch = pytest.MonkeyPatch()
            patch.setenv(STARTED, str(time.time_ns() // 1_000_000))
            config.add_cleanup(patch.undo)

    def point_imports(self) -> None:
        try:
            self.harness.point("imports")
        except HarnessError as error:
            raise pytest.UsageError(f"evalharness: {error}") from None
        self._points_imports = True

    def _start(self) -> Endpoint:
        arguments = ["--mode", self._mode, "--root", str(self._config.rootpath)]
        arguments += ["--command", "pytest {file} --evalharness={mode}"]
        arguments += ["--started", os.environ[STARTED]] if STARTED in os.environ else []
        return Endpoint(arguments, self._config.invocation_params.dir)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if not self._points_imports:
            return (yield)
        self.point_imports()
        if not isinstance(collector, pytest.Module) or mentions_marker(collector.path):
            return (yield)
        with self.harness.pointed_only_in_imports():
            return (yield)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self) -> None:
        self.harness.restore()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.harness.restore()
        selected = list(filter(_is_marked, session.items))
        self._fixtures = {name for item in selected for name in getattr(item, "fixturenames", ())}
        # These leave tests out before they are collected, where `-k` does so after.
        is_whole = not (any("::" in word for word in self._config.args) or self._config.getoption("lf", False))
        names = collections.defaultdict(list)
        for item in filter(_is_marked, self._collected):
            names[item.path].append(_name(item))
        for file in {item.path for item in selected}:
            self.harness.ask("list", file=file, tests=names[file], whole=is_whole)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not _is_marked(item):
            self._stand_aside()
            return
        try:
            self._begin(item.path, _name(item), is_shared=False)
        except HarnessError as error:
            raise pytest.fail.Exception(f"evalharness: {error}", pytrace=False) from None
        self._running, self._threads.is_collecting = _Running(), True

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        """A fixture that tests share has a recording of its own, so it does not matter which of them comes first."""
        name = fixturedef.argname
        if fixturedef.scope == "function" or not (self._running or name in self._fixtures):
            return (yield)
        file, recording = _place_of_fixture(fixturedef, request, self._config.rootpath)
        is_tearing_down = False

        def begin_teardown() -> None:
            nonlocal is_tearing_down
            self._threads.wait()
            self._begin(file, f"{recording} teardown", is_shared=True)
            is_tearing_down = True

        def end_teardown() -> None:
            # The summary tells of a teardown that is not measured, and fails the run.
            if is_tearing_down:
                self._end_fixture(name, "passed")

        # Finalizers run last to first, so these two enclose the fixture's own.
        fixturedef.addfinalizer(end_teardown)
        self._begin(file, recording, is_shared=True)
        self._fixture_failures.pop(name, None)
        try:
            value = yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            self._end_fixture(name, "skipped")
            raise
        if failure := self._end_fixture(name, "passed"):
            self._fixture_failures[name] = failure
        fixturedef.addfinalizer(begin_teardown)
        return value

    def _end_fixture(self, name: str, outcome: str) -> str | None:
        failure = self._end(outcome)
        # It may have set keys or addresses.
        self.harness.restore()
        if self._running:
            self._threads.is_collecting = True
            self.harness.point("test")
        else:
            self._stand_aside()
        return failure and f"In the fixture `{name}`:\n{failure}"

    # It goes first, and so sees the report last, when an expected failure has been let through.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if test := self._running:
            # Subtests report before their test does, whose word is then the last.
            if report.failed or (test.outcome != "failed" and (report.when == "call" or report.skipped)):
                test.outcome = "passed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
            failure = None
            if report.when == "teardown":
                self._threads.wait()
                self._running, failure = None, self._end(test.outcome)
            elif report.when == "call" or not report.passed:
                failure = self._failure_so_far(item)
            if failure and not (test.has_shown_failure and report.when == "teardown"):
                report.outcome, report.longrepr = "failed", failure
                test.outcome, test.has_shown_failure = "failed", True
                vars(report).pop("wasxfail", None)
        if self._unreported:
            vars(report)["evalharness_results"], self._unreported = self._unreported, []
        return report

    def _failure_so_far(self, item: pytest.Item) -> str | None:
        of_fixtures = (self._fixture_failures.get(name) for name in getattr(item, "fixturenames", ()))
        known = next(filter(None, of_fixtures), None) or self.harness.guard.bypassed
        return known or self.harness.ask("expect", checks=[])["failure"]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._results += getattr(report, "evalharness_results", ())

    # Between two marked tests the variables stay as they are, which is quicker.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> Generator[None, object, object]:
        result = yield
        if not (nextitem and _is_marked(nextitem)):
            self.harness.restore()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self) -> None:
        self._running, self._was_interrupted = None, True
        self.harness.stop()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._results += self._unreported
        if self._results and not (self._was_interrupted or hasattr(self._config, "workerinput")):
            try:
                self._summary = self.harness.ask("finish", results=self._results)
            except HarnessError as error:
                self._summary = {"passed": False, "report": f"error: {error}"}
            if not self._summary["passed"] and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self.harness.close()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("evalharness", red=not self._summary["passed"])
            terminalreporter.line(self._summary["report"].rstrip())

    def _begin(self, file: Path, name: str, *, is_shared: bool) -> None:
        self.harness.point("test")
        self._is_passing_through = self._threads.is_collecting = False
        self.harness.ask("begin", file=file, test=name, shared=is_shared)

    def _end(self, outcome: str) -> str | None:
        guard, self._threads.is_collecting = self.harness.guard, False
        error, blocked, guard.bypassed, guard.blocked = guard.bypassed, guard.blocked, None, set()
        reply = self.harness.ask("end", outcome=outcome, error=error, blocked=blocked)
        self._unreported.append(reply["result"])
        failure: str | None = reply["failure"]
        return failure

    def _stand_aside(self) -> None:
        """An unmarked test may use a client that was pointed at the endpoint as it was imported."""
        if self.harness.is_started and not self._is_passing_through:
            self.harness.restore()
            self.harness.ask("pass_through")
            self._is_passing_through = True


def _is_marked(item: pytest.Item) -> bool:
    return item.get_closest_marker(MARKER) is not None


def _name(node: Any) -> str:
    """Its id within its file, as in `TestRefunds::test_gold[A17]`."""
    chain = node.listchain()
    start = max((at for at, one in enumerate(chain) if isinstance(one, pytest.File)), default=-1) + 1
    return "::".join(one.name for one in chain[start:])


def _place_of_fixture(fixture: pytest.FixtureDef[Any], request: pytest.FixtureRequest, root: Path) -> tuple[Path, str]:
    name = f"fixture {fixture.argname}" + (f"[{request.param_index}]" if hasattr(request, "param") else "")  # type: ignore[attr-defined]
    if fixture.scope in ("module", "class"):
        return request.node.path, "::".join(filter(None, (_name(request.node), name)))
    file = Path(inspect.getfile(inspect.unwrap(fixture.func)))
    is_own = file.is_relative_to(root) and "site-packages" not in file.parts
    return file if is_own else root / "conftest.py", name
