"""Measures how often `opbench compare` raises a false alarm, and how often it finds a slowdown."""

import argparse
import csv
import io
import itertools
import os
import statistics
import subprocess
from collections import Counter
from pathlib import Path

Row = dict[str, str]


def measure(program: Path, spec: Path, result: Path, slowdown: float) -> Path:
    """Runs the spec in a new process, unless an earlier call left its result."""
    if not result.exists():
        subprocess.run(
            [program, "--config", spec, "--kernel=slowed", "--baseline=none", "--json", result],
            env={**os.environ, "PLANTED_SLOWDOWN": str(slowdown)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
    return result


def compare(program: Path, before: Path, after: Path) -> list[Row]:
    command = [str(program), "compare", str(before), str(after), "--csv", "-"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode not in (0, 3):
        raise RuntimeError(finished.stderr)
    return list(csv.DictReader(io.StringIO(finished.stdout)))


def show(label: str, rows: list[Row]) -> None:
    changes = [float(row["slowdown"]) for row in rows]
    print(
        f"{label}: {len(rows)} comparisons, median {statistics.median(changes):+.2%}, "
        f"deviation {statistics.stdev(changes):.2%}: {dict(Counter(row['gate'] for row in rows))}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="build/opbench_planted")
    parser.add_argument("spec", type=Path)
    parser.add_argument("folder", type=Path, help="for the result files")
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--slowdowns", type=float, nargs="+", default=[0.05])
    options = parser.parse_args()
    program, folder = options.program, options.folder
    folder.mkdir(parents=True, exist_ok=True)

    plain = [measure(program, options.spec, folder / f"{i}.json", 0) for i in range(options.runs)]
    pairs = itertools.permutations(plain, 2)
    unchanged = [row for before, after in pairs for row in compare(program, before, after)]
    show("unchanged", unchanged)
    show("unchanged, 10 us and up", [row for row in unchanged if float(row["before_us"]) >= 10])
    for slowdown in options.slowdowns:
        slow = measure(program, options.spec, folder / f"slow{slowdown}.json", slowdown)
        rows = [row for before in plain for row in compare(program, before, slow)]
        show(
            f"planted {slowdown:.0%}, 10 us and up",
            [r for r in rows if float(r["before_us"]) >= 10],
        )


if __name__ == "__main__":
    main()
