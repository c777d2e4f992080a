#!/usr/bin/env python3
"""Judges the results of aarch64_init.

Usage: tests/guest/judge_aarch64.py UNSPOOL GUEST_ROOT RESULTS
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from known_paths import SCENES, conclude, has_succeeded, judge_profile, judge_stack, read_folded

BUILDS = ("plain", "signed", "frameless")
LEAST_EXACT = 0.99
LEAST_SAMPLES_A_SCENE = 10

LEAF_CALLS = ("through_plt library_function", "handler leaf", "compare leaf", "use_vector leaf")


def judge_verify(name: str, output: str) -> bool:
    summary = re.search(r"(\d+) instructions at \d+ a second(.*)", output)
    print(f"{name:22} {summary[1]} instructions{summary[2]}" if summary else f"{name:22} no summary")
    return summary is not None and "The command" not in output  # which would go on to say that it failed


def judge(kind: str, name: str, unspool: str, guest: Path, results: Path) -> bool:
    if not has_succeeded(results, name):
        return False
    output = (results / f"{name}.out").read_text()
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
    # With frame pointers a chain may end early, but must at least get from each leaf to its caller.
    wanted, least_exact = (LEAF_CALLS, 0.0) if kind in ("fp", "perf_g") else (SCENES, LEAST_EXACT)
    return judge_profile(name, read_folded(folded.read_text()), wanted, LEAST_SAMPLES_A_SCENE, least_exact)


def main() -> int:
    if len(sys.argv) != 4:
        print(__doc__, file=sys.stderr)
        return 2
    unspool, guest, results = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    kinds = ("perf", "bpf", "signal", "fp", "perf_dwarf", "perf_g", "stack", "verify")
    runs = [(kind, f"{kind}-{build}") for kind in kinds for build in BUILDS]
    return conclude([name for kind, name in runs if not judge(kind, name, unspool, guest, results)], results)


if __name__ == "__main__":
    sys.exit(main())
