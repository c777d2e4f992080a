#!/usr/bin/env python3
"""Holds what the guest has recorded against the call paths of known_paths.c.

Usage: tests/guest/judge.py UNSPOOL GUEST_ROOT RESULTS
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

BUILDS = ("plain", "signed", "frameless")
LEAST_EXACT = 0.99
LEAST_SAMPLES_A_SCENE = 10

# "*" is one or more frames outside the program, in libc, the loader, a PLT, the vDSO or the kernel. Which those are
# depends on the version of each.
MAIN = "_start * main"
SCENES = (
    f"{MAIN} play tiny_calls first second",
    f"{MAIN} play through_plt library_function",
    f"{MAIN} play signalled interrupted_leaf * handler leaf",
    f"{MAIN} play called_back * compare leaf",
    f"{MAIN} play scalable_frame use_vector leaf",
    "* thread_main play tiny_calls first second",
)
LEAF_CALLS = ("through_plt library_function", "handler leaf", "compare leaf", "use_vector leaf")
ASLEEP = f"{MAIN} play scalable_frame use_vector"
CALLS = (
    *SCENES,
    f"{MAIN} play tiny_calls first second third",
    f"{MAIN} play keep_going",
    "* thread_main play tiny_calls first second third",
    "* thread_main play keep_going",
)
OWN_FUNCTIONS = {name for call in CALLS for name in call.split()} - {"*"}

# What is left once the frames beyond the program's innermost are dropped. Before _start and at a thread's two ends,
# that is nothing.
PATHS = {" ".join(call.split()[:depth]) for call in CALLS for depth in range(len(call.split()) + 1)}
GAP = "?"


def path_of(frames: list[str]) -> str:
    names: list[str] = []
    for frame in frames:
        is_gap = frame == "[missing caller]" or frame.startswith("[incomplete")
        name = GAP if is_gap else frame if frame in OWN_FUNCTIONS else "*"
        if name != "*" or names[-1:] != ["*"]:
            names.append(name)
    return " ".join(names).removesuffix("*").strip()


def is_honest(path: str) -> bool:
    """Whether it is a known path with some frames left out, and says where."""
    pattern = re.escape(path).replace(re.escape(GAP), ".*").replace(r"\ .*", ".*").replace(r".*\ ", ".*")
    return any(re.fullmatch(pattern, known) for known in PATHS)


def read_folded(text: str) -> Counter[str]:
    paths: Counter[str] = Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        paths[path_of(stack.split(";")[1:])] += int(count)
    return paths


def judge_profile(name: str, paths: Counter[str], must_be_exact: bool) -> bool:
    total = sum(paths.values())
    exact = sum(count for path, count in paths.items() if path in PATHS)
    wrong = Counter({path: count for path, count in paths.items() if not is_honest(path)})
    print(f"{name:22} {total:5} samples: {exact / max(total, 1):7.2%} exact, "
          f"{total - exact - wrong.total()} marked as lacking frames, {wrong.total()} wrong")
    for path, count in wrong.most_common(5):
        print(f"  wrong {count} times: {path}")
    # With frame pointers a chain may end early, but must at least get from each leaf to its caller.
    wanted = SCENES if must_be_exact else LEAF_CALLS
    unseen = [scene for scene in wanted
              if sum(count for path, count in paths.items() if path.endswith(scene)) < LEAST_SAMPLES_A_SCENE]
    for scene in unseen:
        print(f"  too few samples of: {scene}")
    return not wrong and not unseen and (not must_be_exact or exact >= LEAST_EXACT * total)


def judge_stack(name: str, listing: str) -> bool:
    path = path_of(re.findall(r"(?m)^  (?:#\d+ +)?(\S+)", listing)[::-1])
    print(f"{name:22} {path}")
    return path == ASLEEP


def judge_verify(name: str, output: str) -> bool:
    summary = re.search(r"(\d+) instructions at \d+ a second(.*)", output)
    print(f"{name:22} {summary[1]} instructions{summary[2]}" if summary else f"{name:22} no summary")
    return summary is not None and "The command" not in output  # which would go on to say that it failed


def judge(kind: str, name: str, unspool: str, guest: Path, results: Path) -> bool:
    if not (results / f"{name}.status").exists():
        print(f"{name:22} left no result")
        return False
    output = (results / f"{name}.out").read_text()
    if (status := int((results / f"{name}.status").read_text())) != 0:
        print(f"{name:22} ended with status {status}\n{output}{(results / f'{name}.log').read_text()}")
        return False
    if kind == "stack":
        return judge_stack(name, output)
    if kind == "verify":
        return judge_verify(name, output)
    folded = results / f"{name}.folded"
    if kind.startswith("perf_"):
        report = [unspool, "report", "--format", "folded", "--sysroot", str(guest), "-o", str(folded)]
        # A stack dump needs the guest's vDSO, from perf's cache. A chain must do without.
        cache = {"PERF_BUILDID_DIR": str(results / (".debug" if kind == "perf_dwarf" else "no cache"))}
        subprocess.run([*report, str(results / f"{name}.data")], env=os.environ | cache, check=True)
    return judge_profile(name, read_folded(folded.read_text()), must_be_exact=kind not in ("fp", "perf_g"))


def main() -> int:
    if len(sys.argv) != 4:
        print(__doc__, file=sys.stderr)
        return 2
    unspool, guest, results = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    kinds = ("perf", "bpf", "signal", "fp", "perf_dwarf", "perf_g", "stack", "verify")
    runs = [(kind, f"{kind}-{build}") for kind in kinds for build in BUILDS]
    failed = [name for kind, name in runs if not judge(kind, name, unspool, guest, results)]
    print(f"Failed: {' '.join(failed)}; the files are in {results}" if failed else "All passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
