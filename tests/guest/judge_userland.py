#!/usr/bin/env python3
"""Judges the results of userland_jobs.

Usage: tests/guest/judge_userland.py RESULTS
"""

import re
import sys
from pathlib import Path

from known_paths import SCENES, conclude, has_succeeded, judge_profile, judge_stack, read_folded

JOBS = ("record_bpf", "record_perf", "record_signal", "debuginfod", "heap", "early_heap", "stack", "crash_handler",
        "https")
LEAKS = {"heap": ("_start * main leak", 100_000 * 301), "early_heap": ("* leak", 777_777)}


def has_text(job: str, log: str, pattern: str) -> bool:
    found = re.search(pattern, log)
    print(f"{job:22} {found[0]!r}" if found else f"{job:22} expected {pattern}, not:\n{log}")
    return found is not None


def judge(job: str, results: Path) -> bool:
    def read(suffix: str) -> str:
        return (results / f"{job}.{suffix}").read_text()

    if job == "crash_handler":
        return has_text(job, read("log"), r"take_step\b.*\n.*\bmain\b")
    if job == "https":
        return has_text(job, read("log"), r"check that the server runs")
    if not has_succeeded(results, job):
        return False
    if job == "stack":
        return judge_stack(job, read("out"))
    if job in LEAKS:
        path, planted = LEAKS[job]
        leaked = read_folded(read("folded"), own=set(path.split()))[path]
        print(f"{job:22} {leaked} bytes leaked, of {planted}")
        return leaked == planted
    return judge_profile(job, read_folded(read("folded")), SCENES, least_each=3, least_exact=0.98)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    sys.exit(conclude([job for job in JOBS if not judge(job, folder)], folder))
