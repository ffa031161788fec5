"""Times whole processes."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    wall_ms: float
    cpu_ms: float
    peak_mib: float

    def row(self, label: str) -> str:
        return f"| {label} | {self.wall_ms:,.1f} | {self.cpu_ms:,.1f} | {self.peak_mib:,.0f} |"


HEADER = "| Work | Wall ms | CPU ms | Peak MiB |\n|---|--:|--:|--:|"


def once(command: list[str], folder: Path, code: int = 0, variables: dict[str, str] | None = None) -> Timing:
    """Runs the command with no keys but a made-up one, and checks its exit code."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_API_KEY": "made-up-0123456789abcdef"}
    environment |= variables or {}
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            output.seek(0)
            raise SystemExit(f"{command} exited {process.returncode}:\n{output.read()[-2000:].decode()}")
    return Timing(wall * 1000, (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss / 1024)


def median(command: list[str], folder: Path, code: int = 0) -> Timing:
    """The median of 21 runs, or of as few as three when they are slow."""
    runs: list[Timing] = []
    while len(runs) < 3 or (len(runs) < 21 and sum(run.wall_ms for run in runs) < 3000):
        runs.append(once(command, folder, code))
    return Timing(*(statistics.median(values) for values in zip(*(vars(run).values() for run in runs), strict=True)))
