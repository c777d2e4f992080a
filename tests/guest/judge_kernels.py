#!/usr/bin/env python3
"""Judges the results of the jobs of kernels_init.

Usage: tests/guest/judge_kernels.py VERSION RESULTS JOB...
"""

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from known_paths import ASLEEP, MAIN, SCENES, conclude, has_succeeded, judge_profile, judge_stack, read_folded

# A busy host takes time from the guest that yields no samples, so these are far below what a quiet one gives.
LEAST_SAMPLES_A_SCENE = 3
LEAST_EXACT = 0.95
SAMPLES_IN_A_NAP = 0.5 * 499

TIMES_CALLED = {"at_first": 3, "after_fork": 5, "after_exec": 7}
TRACED = ("traced", "first_plugin")


@dataclass
class Job:
    name: str
    results: Path
    has_bpf_engine: bool

    def read(self, suffix: str) -> str:
        path = self.results / f"{self.name}.{suffix}"
        return path.read_text() if path.exists() else ""

    def expect(self, holds: bool, what: str) -> bool:
        if not holds:
            print(f"{self.name:22} expected {what}")
        return holds

    def has_scenes(self, program: str = "known_paths") -> bool:
        paths = read_folded(self.read("folded"), program)
        return judge_profile(self.name, paths, SCENES, LEAST_SAMPLES_A_SCENE, LEAST_EXACT)

    def has_chosen(self, engine: str) -> bool:
        return self.expect(f"sampling with the {engine} engine" in self.read("log"), f"the {engine} engine")

    def has_chosen_as_root(self) -> bool:
        asks_for_privilege = re.search(r"\broot\b|CAP_", self.read("log")) is not None
        return (self.has_chosen("bpf" if self.has_bpf_engine else "perf")
                and self.expect(not asks_for_privilege, "no advice to get more privilege"))


def judge_refusal(job: Job) -> bool:
    print(f"{job.name:22} {job.read('log').strip()}")
    return job.expect(job.read("status").strip() == "2" and "5.15" in job.read("log"), "a refusal that names 5.15")


def judge_trace(job: Job) -> bool:
    paths = read_folded(job.read("folded"), own={"_start", "main", "call_both", *TIMES_CALLED, *TRACED})
    known = Counter({f"{MAIN} {caller} call_both {name}": times
                     for caller, times in TIMES_CALLED.items() for name in TRACED})
    returned = sum(function["returned"] for function in json.loads(job.read("json"))["trace"]["functions"])
    print(f"{job.name:22} {paths.total():5} calls of {known.total()}, {returned} returned")
    return job.expect(paths == known and returned == known.total(), f"{known}, not {paths}")


def judge_slow_calls(job: Job) -> bool:
    report = json.loads(job.read("json"))
    function = next(function for function in report["trace"]["functions"] if function["name"] == "traced")
    stacks = function.get("breakdown", {}).get("waiting", {}).get("stacks", [])
    has_sleep = any(stack["stack"][-1:] == ["usleep"] for stack in stacks)
    return (job.expect("breakdown" in function, f"samples within calls, not {report['notes']}")
            and job.expect(has_sleep == job.has_bpf_engine, f"a wait in usleep just with BPF, not {stacks}"))


def judge_nap(job: Job) -> bool:
    return judge_profile(job.name, read_folded(job.read("folded")), (ASLEEP,), int(0.9 * SAMPLES_IN_A_NAP), LEAST_EXACT)


def judge_python(job: Job) -> bool:
    unmarked = [line for line in job.read("folded").splitlines() if not re.search(r"\[(unread|incomplete)", line)]
    paths = read_folded("\n".join(unmarked), own={"<module>", "outer", "inner"})
    planted = paths["<module> outer inner"]
    print(f"{job.name:22} {planted:5} samples of the planted path")
    wrong = [path for path in paths if "inner" in path and path != "<module> outer inner"]
    return job.expect(planted >= LEAST_SAMPLES_A_SCENE and not wrong, f"the planted path, not {paths}")


def judge_perf(job: Job) -> bool:
    if not (has_succeeded(job.results, "perf") and has_succeeded(job.results, "perf_script")):
        return False
    # Some kernels mark perf's records as holding a build id if another event asked for one. perf then takes the
    # device's major number for the id's length, and whether it crashes depends on the disk. The mark does not.
    script = (job.results / "perf_script.out").read_text()
    mappings = re.findall(r"PERF_RECORD_MMAP2 .* @ \w+ (.*)\]: \S+ /", script)
    has_devices = bool(mappings) and all(re.fullmatch(r"\w+:\w+ \d+ \d+", mapping) for mapping in mappings)
    return (job.expect(has_devices, f"a device and an inode in each of perf's mappings, not {mappings}")
            and job.expect(" leaf" in script, "perf to name the function leaf"))


def judge(job: Job) -> bool:
    if job.name.endswith("_bpf") and not job.has_bpf_engine:
        return judge_refusal(job)
    if not has_succeeded(job.results, job.name):
        return False
    at_debians_default = (job.results / "perf_event_paranoid").read_text().strip() == "3"
    match job.name:
        case "record_bpf" | "record_perf" | "record_signal":
            return job.has_scenes()
        case "record_python_bpf":
            return judge_python(job)
        case "record_crash_bpf":
            crash = re.search(r"(?s)Crash: SIGABRT in thread .* abort .* Py_BytesMain ", job.read("log"))
            return job.expect(crash is not None, f"the stack of a child's abort, not {job.read('log')}")
        case "record_as_user":
            return job.expect(at_debians_default, "paranoid 3") and job.has_chosen("signal") and job.has_scenes()
        case "record_off_cpu":
            return judge_nap(job) and job.has_chosen_as_root()
        case "record_process":
            return job.has_scenes() and job.has_chosen_as_root()
        case "record_new_cpu" | "agent_new_cpu":
            return job.has_scenes() and job.has_scenes("returned")
        case "record_cgroup_v1":
            advice = (job.results / "refusal.log").read_text()
            return job.has_scenes() and job.expect("under /tmp/v1" in advice, f"advice to use /tmp/v1, not {advice}")
        case "trace_bpf" | "trace_perf":
            return judge_trace(job)
        case "trace_slow":
            return judge_trace(job) and judge_slow_calls(job)
        case "stack":
            return judge_stack(job.name, job.read("out"))
        case "agent_beside_perf":
            return judge_perf(job) and job.has_scenes()
        case "packaged_unit":
            names_kernel = re.search(r"(?m)^busybox;.*;vfs_read", job.read("folded")) is not None
            return (job.expect(at_debians_default, "paranoid 3") and job.has_scenes("private")
                    and job.has_chosen_as_root() and job.expect(names_kernel, "named kernel frames"))
    raise ValueError(f"nothing judges the job {job.name}")


def main() -> int:
    if len(sys.argv) < 4:
        print(__doc__, file=sys.stderr)
        return 2
    version, results = tuple(map(int, sys.argv[1].split("."))), Path(sys.argv[2])
    return conclude([name for name in sys.argv[3:] if not judge(Job(name, results, version >= (5, 15)))], results)


if __name__ == "__main__":
    sys.exit(main())
