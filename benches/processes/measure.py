"""Times whole processes."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import astuple, dataclass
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


def in_turns(commands: list[tuple[list[str], Path]], code: int = 0) -> list[Timing]:
    """Each command's median of 21 runs, or of as few as three when they are slow.

    They take turns, so that a machine whose speed drifts treats them alike.
    """
    turns: list[list[Timing]] = []
    while len(turns) < 3 or (len(turns) < 21 and sum(turn[0].wall_ms for turn in turns) < 3000):
        turns.append([once(command, folder, code) for command, folder in commands])
    return [Timing(*map(statistics.median, zip(*map(astuple, runs), strict=True))) for runs in zip(*turns, strict=True)]


def median(command: list[str], folder: Path, code: int = 0) -> Timing:
    return in_turns([(command, folder)], code)[0]
