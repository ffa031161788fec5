"""Times the replay of an agent that is slow to start, run as workers.

Usage: workers.py BINARY [--cases N] [--start SECONDS] [--runs N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import upstream
import workload

HERE = Path(__file__).resolve().parent


def suite(url: str, cases: int, start: float) -> str:
    command = [sys.executable, "-B", str(HERE / "worker_agent.py"), str(start)]
    agent = {"command": command, "io": "jsonl", "env": {"PYTHONPATH": str(HERE.parents[1] / "helpers/python")}}
    checks = [{"contains": workload.CONTAINS}, {"regex": workload.REGEX}, {"called": workload.TOOL_CALLED}]
    return json.dumps(
        {
            "providers": {"mock": {"protocol": "openai-chat", "base_url": f"{url}/v1"}},
            "agent": agent,
            "expect": checks,
            "cases": [{"name": f"c{case}", "input": workload.question(case)} for case in range(cases)],
        }
    )


def timed(binary: Path, folder: str, *flags: str) -> float:
    """Seconds for the whole process, in which every trial must pass."""
    began = time.perf_counter()
    subprocess.run([binary, "run", "workers.yaml", *flags], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--start", type=float, default=3.0)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    binary = options.binary.resolve()
    with tempfile.TemporaryDirectory() as folder:
        with upstream.running() as url:
            Path(folder, "workers.yaml").write_text(suite(url, options.cases, options.start))
            timed(binary, folder, "--record")
        times = [timed(binary, folder) for _ in range(options.runs)]
    print(
        f"{options.cases} cases of 4 rounds and 3 wrapped tool calls, {options.start:g} s to start: "
        f"replay takes {statistics.median(times):.2f} s (median of {len(times)}, {min(times):.2f} to {max(times):.2f})"
    )


if __name__ == "__main__":
    main()
