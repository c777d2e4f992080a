"""Compares the 20 hottest Python functions of a recording with those of cProfile, by their own time.

Usage: runtimes_python.py FOLDED PYTHON PROGRAM [ARGUMENT...]    FOLDED is from `report --no-native --format folded`
"""

import collections
import pathlib
import pstats
import subprocess
import sys
import tempfile

COMPARED = 20
# Without builtins, the time of C functions goes to their callers, as with --no-native.
PROFILE = """import cProfile, runpy, sys, time
output, sys.argv = sys.argv[1], sys.argv[2:]
profile = cProfile.Profile(time.thread_time, builtins=False)
profile.runcall(runpy.run_path, sys.argv[0])
profile.dump_stats(output)"""


def shares(amounts: dict[str, float]) -> dict[str, float]:
    total = sum(amounts.values())
    return {name: 100 * amounts[name] / total for name in sorted(amounts, key=lambda name: -amounts[name])}


def read_folded(path: pathlib.Path) -> dict[str, float]:
    """cProfile's names have no class."""
    amounts: dict[str, float] = collections.defaultdict(float)
    for line in path.read_text(encoding="utf-8").splitlines():
        stack, _, count = line.rpartition(" ")
        if "<module>" in stack:
            amounts[stack.rpartition(";")[2].rpartition(".")[2]] += int(count)
    return shares(amounts)


def run_profiler(python: str, command: list[str]) -> dict[str, float]:
    amounts: dict[str, float] = collections.defaultdict(float)
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run([python, "-c", PROFILE, output.name, *command], check=True)
        for (_, _, name), (_, _, own, _, _) in vars(pstats.Stats(output.name))["stats"].items():
            amounts[name] += own
    return shares(amounts)


def main(folded: str, python: str, *command: str) -> None:
    ours, theirs = read_folded(pathlib.Path(folded)), run_profiler(python, list(command))
    our_hottest, their_hottest = list(ours)[:COMPARED], list(theirs)[:COMPARED]
    print("unspool  cProfile")
    for name in dict.fromkeys(our_hottest + their_hottest):
        print(f"{ours.get(name, 0):6.1f}% {theirs.get(name, 0):8.1f}%  {name}")
    print(f"{len(set(our_hottest) & set(their_hottest))} of the first {COMPARED} are the same")


main(*sys.argv[1:])
