"""Times the replay of users' own programs and tests on W(N), beside pytest with vcrpy, and prints a Markdown table.

Run it on a Python that has .ci/requirements.txt and pytest-recording, after `npm ci`:

python3 benches/processes/programs.py target/release/evalharness --cases 100 1000
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import measure
import upstream
import workload

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PEER = "pytest with vcrpy"
TESTS = """
import re

import openai
import pytest

import with_openai
import workload


@pytest.fixture(scope="session")
def client():
    return openai.OpenAI()


@pytest.mark.{marker}
@pytest.mark.parametrize("case", range({cases}))
def test_agent(client, case):
    answer, called = with_openai.answer(client, workload.question(case))
    assert workload.CONTAINS in answer
    assert re.search(workload.REGEX, answer)
    assert workload.TOOL_CALLED in called
"""


@dataclass
class Work:
    """One way to replay the workload, in a folder of its own."""

    label: str
    file: str
    text: str
    command: list[str]
    record_flag: str
    variables: dict[str, str] = field(default_factory=dict)
    runs: list[measure.Timing] = field(default_factory=list)


def suite(command: list[str], cases: int) -> str:
    checks = [{"contains": workload.CONTAINS}, {"regex": workload.REGEX}, {"called": workload.TOOL_CALLED}]
    rows = [{"name": f"c{case}", "input": workload.question(case)} for case in range(cases)]
    return json.dumps({"agent": {"command": command}, "expect": checks, "cases": rows})


def works(binary: str, cases: int) -> dict[str, Work]:
    def program(label: str, command: list[str], **variables: str) -> Work:
        return Work(label, "w.yaml", suite(command, cases), [binary, "run", "w.yaml"], "--record", variables)

    def tests(label: str, marker: str, plugin: str, record_flag: str) -> Work:
        # Each loads its own plug-in and no other.
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT / "helpers/python")}
        command = [sys.executable, "-m", "pytest", "-q", "-p", plugin]
        text = TESTS.format(marker=marker, cases=cases)
        return Work(label, "test_w.py", text, command, record_flag, variables | {"EVALHARNESS_BIN": binary})

    python = [sys.executable, "with_openai.py"]
    return {
        "vcrpy": tests(PEER, "vcr", "pytest_recording.plugin", "--record-mode=once"),
        "pytest": tests("pytest with the plug-in", "evalharness", "evalharness.pytest_plugin", "--evalharness=record"),
        "python": program("`agent.command`, OpenAI SDK", python),
        "cold": program("`agent.command`, OpenAI SDK, started cold", python, EVALHARNESS_COLD_START="1"),
        "langgraph": program("`agent.command`, LangGraph", [sys.executable, "with_langgraph.py"]),
        "node": program("`agent.command`, OpenAI SDK for Node", ["node", "with_node.mjs"]),
    }


def prepare(folder: Path, work: Work, node_modules: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(HERE / "agents", folder)
    shutil.copy(HERE / "workload.py", folder)
    tools = [{"type": "function", "function": tool} for tool in workload.TOOLS]
    shared = {"model": workload.MODEL, "system": workload.SYSTEM, "tools": tools}
    (folder / "workload.json").write_text(json.dumps(shared))
    (folder / "node_modules").symlink_to(node_modules)
    (folder / "traces").mkdir()
    (folder / work.file).write_text(work.text)


def compare(root: Path, chosen: dict[str, Work], cases: int, args: argparse.Namespace) -> None:
    folders = {name: root / f"{name}{cases}" for name in chosen}
    with upstream.running() as url:
        for name, work in chosen.items():
            prepare(folders[name], work, args.node_modules.resolve())
            work.variables["OPENAI_BASE_URL"] = f"{url}/v1"
            measure.once([*work.command, work.record_flag], folders[name], variables=work.variables)
    # They take turns, so that a change in the machine's load falls on all alike.
    for _ in range(args.runs):
        for name, work in chosen.items():
            work.runs.append(measure.once(work.command, folders[name], variables=work.variables))
    walls = {work.label: statistics.median(run.wall_ms for run in work.runs) for work in chosen.values()}
    for work in chosen.values():
        wall, cpu = walls[work.label], statistics.median(run.cpu_ms for run in work.runs)
        ratio = f"{walls[PEER] / wall:.2f}" if PEER in walls else ""
        print(f"| W({cases:,}) | {work.label} | {wall / 1000:.2f} | {cpu / 1000:.2f} | {ratio} |", flush=True)


def main() -> None:
    names, slow = list(works("", 0)), ["cold", "langgraph", "node"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--cases", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--only", nargs="+", choices=names, default=[name for name in names if name != "cold"])
    parser.add_argument("--slow-up-to", type=int, default=100, help=f"the most cases for {', '.join(slow)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--node-modules", type=Path, default=ROOT / "node_modules", help="a folder that has `openai`")
    parser.add_argument("--keep", type=Path, help="leave the projects in this folder")
    args = parser.parse_args()
    print("| Size | Replay | Wall s | CPU s | Times as fast as vcrpy |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for cases in args.cases:
            wanted = [name for name in args.only if name not in slow or cases <= args.slow_up_to]
            chosen = {name: work for name, work in works(str(args.binary.resolve()), cases).items() if name in wanted}
            compare(args.keep or Path(scratch), chosen, cases, args)


if __name__ == "__main__":
    main()
