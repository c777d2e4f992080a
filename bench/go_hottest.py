"""Compares the hottest functions of folded stacks with those of `go tool pprof -top -unit=ms`.

Usage: go_hottest.py FOLDED TOP    prints how many of the first 20 they share, and the largest difference of a share
"""

import collections
import re
import sys

COMPARED = 20


def shares(counts: collections.Counter[str]) -> dict[str, float]:
    return {name: 100 * count / counts.total() for name, count in counts.most_common()}


def read_folded(path: str) -> dict[str, float]:
    """Go's profiler credits the kernel's time, and that of its own signal, to the Go function that was running.

    It cannot see a process's start and end, which have no user frames.
    """
    counts: collections.Counter[str] = collections.Counter()
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            stack, _, count = line.rpartition(" ")
            stack = re.sub(r";(entry_SYSCALL|asm_|runtime\.sigreturn).*", "", stack)
            if ";" in stack:
                counts[stack.rpartition(";")[2]] += int(count)
    return shares(counts)


def read_top(path: str) -> dict[str, float]:
    counts: collections.Counter[str] = collections.Counter()
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            if row := re.match(r" *(\d+)ms +(?:\S+ +){4}(.*?)( \((partial-)?inline\))?$", line):
                counts[row[2]] += int(row[1])
    return shares(counts)


def main() -> None:
    ours, theirs = read_folded(sys.argv[1]), read_top(sys.argv[2])
    our_hottest, their_hottest = list(ours)[:COMPARED], list(theirs)[:COMPARED]
    for name in dict.fromkeys(our_hottest + their_hottest):
        print(f"  {ours.get(name, 0):5.2f} {theirs.get(name, 0):5.2f} {name}", file=sys.stderr)
    difference = max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in our_hottest + their_hottest)
    print(len(set(our_hottest) & set(their_hottest)), f"{difference:.1f}")


main()
