"""Times evalharness on W(N), beside EvalCore in the same run, and prints a Markdown table.

python3 benches/processes/suites.py target/release/evalharness --evalcore PATH --cases 10 1000 10000 100000
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import measure
import upstream
import workload


def new_folder(root: Path, name: str) -> Path:
    shutil.rmtree(root / name, ignore_errors=True)
    (root / name / "suites").mkdir(parents=True)
    return root / name


def record(binary: str, folder: Path, label: str, cases: int, rounds: int, result_bytes: int) -> None:
    with upstream.running(rounds, result_bytes) as url:
        (folder / "suites/w.yaml").write_text(workload.suite(url, cases, rounds))
        recording = measure.once([binary, "run", "--record"], folder)
    print(recording.row(f"Record {label}: {(folder / 'traces/w.db').stat().st_size / 1e6:.2f} MB on disk"))
    measure.once([binary, "accept"], folder)


def replay(commands: dict[str, tuple[list[str], Path]]) -> None:
    for label, timing in zip(commands, measure.in_turns(list(commands.values())), strict=True):
        print(timing.row(label), flush=True)


def other_commands(binary: str, folder: Path, label: str) -> None:
    def time(line: str, code: int = 0) -> None:
        print(measure.median([binary, *line.split()], folder, code).row(f"`{line}` on {label}"), flush=True)

    accepted = (folder / "suites/w.snap").read_text()
    first, second = (part[:12] for part in accepted.split("traces=", 2)[1:])
    for line in (f"show {first}", "list", f"diff {first} {second}", "list --sort cost", "list --text T-7."):
        time(line)
    (folder / "checks.yaml").write_text(json.dumps({"expect": workload.CHECKS}))
    for line in ("score checks.yaml", "show w/c7"):
        time(line)
    for line in ("run --json", "run -o r.xml -o r.md -o r.csv", "run -o r.html", "compare", "prune"):
        time(line)
    time("export --all -o all.jsonl")
    for line in ("import all.jsonl --db imported.db", "merge --db merged.db traces/w.db"):
        print(measure.once([binary, *line.split()], folder).row(f"`{line}` on {label}"))
    suite = folder / "suites/w.yaml"
    original = suite.read_text()
    suite.write_text(original.replace("careful", "friendly"))
    print(measure.median([binary, "run"], folder, 3).row(f"Stale report after a one-word edit on {label}"))
    suite.write_text(original)


def record_evalcore(binary: str, folder: Path, cases: int) -> tuple[list[str], Path]:
    """Returns what replays it. EvalCore runs no loops, so it gets as many single calls, three in four with a result."""
    with (folder / "cases.jsonl").open("w") as rows:
        for call in range(4 * cases):
            result = workload.tool_result(workload.TOOL_CALLED, str(call)) if call % 4 else ""
            print(json.dumps({"id": f"c{call}", "input": workload.question(call) + result}), file=rows)
    command = [binary, "run", "evals.yaml", "-q", "--no-history", "--cache"]
    with upstream.running(rounds=1) as url:
        target = {"type": "openai-compatible", "url": f"{url}/v1", "model": workload.MODEL, "system": workload.SYSTEM}
        config = {
            "targets": {"mock": {**target, "api_key_env": "OPENAI_API_KEY"}},
            "datasets": [{"file": "cases.jsonl"}],
            "scorers": [{"type": "contains", "value": workload.CONTAINS}, {"type": "regex", "pattern": workload.REGEX}],
        }
        (folder / "evals.yaml").write_text(json.dumps(config))
        recording = measure.once([*command, "auto"], folder)
    size = sum(path.stat().st_size for path in (folder / ".evalcore").iterdir())
    print(recording.row(f"EvalCore: record W({cases:,}): {size / 1e6:.2f} MB on disk"))
    return [*command, "replay"], folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--evalcore", type=Path, help="the binary of `cargo install evalcore --version 0.7.5`")
    parser.add_argument("--cases", type=int, nargs="*", default=[10, 1000])
    parser.add_argument("--rounds", type=int, nargs="*", default=[100, 400], help="lengths of one long trace")
    parser.add_argument("--commands", type=int, nargs="*", default=[1000], help="sizes to time other commands on")
    parser.add_argument("--keep", type=Path, help="leave the projects in this folder")
    args = parser.parse_args()
    binary = str(args.binary.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        root = args.keep or Path(scratch)
        print(measure.HEADER)
        for cases in args.cases:
            folder, label = new_folder(root, f"w{cases}"), f"W({cases:,})"
            record(binary, folder, label, cases, 4, 1024)
            replays = {f"Replay, score and gate {label}": ([binary, "run"], folder)}
            if args.evalcore and cases <= 10_000:
                peer, its_folder = str(args.evalcore.resolve()), new_folder(root, f"evalcore{cases}")
                replays[f"EvalCore: replay {label}"] = record_evalcore(peer, its_folder, cases)
            replay(replays)
            if cases in args.commands:
                other_commands(binary, folder, label)
        for rounds in args.rounds:
            folder, label = new_folder(root, f"long{rounds}"), f"one trace of {rounds} rounds"
            record(binary, folder, label, 1, rounds, 2048)
            replay({f"Replay, score and gate {label}": ([binary, "run"], folder)})


if __name__ == "__main__":
    main()
