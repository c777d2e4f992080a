"""Holds the folded stacks of tests/programs/go_paths, on standard input, against the paths that it has printed.

Usage: go_paths.py PATHS    prints the percentage of right stacks, and the commonest wrong ones on standard error
"""

import collections
import re
import sys

# Where a stack may begin that passes no planted function.
ROOTS = ("runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.morestack", "runtime.rt0_go", "runtime.clone",
         "gogo", "clone", "_start")
# These run only for a planted function, so a stack without that one has lost it.
NEEDS_PLANTED = {"main.spin", "main.descend", "c_leaf", "runtime.sigpanic"}


def normal(path: str) -> list[str]:
    """Go's own stacks hide type arguments, and glibc's names vary."""
    path = re.sub(r"\[go\.shape[^;]*\]", "[...]", path)
    return re.sub(r"^(__)?clone3?;", "clone;", path).split(";")


def is_right(frames: list[str], planted: dict[str, list[str]]) -> bool:
    if frames[0].startswith("[incomplete") or "[missing caller]" in frames:
        return False
    known = [index for index, frame in enumerate(frames) if frame in planted]
    if known:
        return frames[:known[-1] + 1] == planted[frames[known[-1]]]
    if NEEDS_PLANTED.intersection(frames):
        return False
    return frames[0] in ROOTS or not any("." in frame for frame in frames)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as lines:
        planted = {path[-1]: path for path in (normal(line.strip()) for line in lines)}
    total = 0
    wrong: collections.Counter[str] = collections.Counter()
    for line in sys.stdin:
        stack, _, count = line.rpartition(" ")
        path = stack.partition(";")[2]
        if not path or path == "[unsampled]":
            continue
        total += int(count)
        if not is_right(normal(path), planted):
            wrong[re.sub(r";(entry_SYSCALL|asm_).*", "", path)] += int(count)
    for path, samples in wrong.most_common(5):
        print(f"  {samples} {path}", file=sys.stderr)
    print(f"{100 - 100 * wrong.total() / total:.2f}")


main()
