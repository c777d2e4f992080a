"""Records javac with unspool and JFR in the same run, and compares their 20 hottest Java methods.

Usage: runtimes_java.py UNSPOOL JDK SRC_ZIP [JVM_FLAG...]    compiles a part of javac, from that JDK's sources
"""

import collections
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import time
import zipfile

COMPARED = 20
SOURCES = r"jdk\.compiler/com/sun/tools/javac/(parser|tree)/.*\.java$"
SETTINGS = """<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">2 ms</setting></event></configuration>"""
Counts = collections.Counter[str]


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def record(unspool: str, command: list[str]) -> float:
    """The recorder's CPU time until the command ends, as a share of the command's."""
    with subprocess.Popen([unspool, "record", "--", *command], stdout=subprocess.DEVNULL) as recorder:
        ticks = [0, 0, 0, 0]  # its own in user and kernel mode, then those of its ended children
        while sum(ticks[2:]) == 0 and recorder.poll() is None:
            time.sleep(0.02)
            ticks = [int(word) for word in pathlib.Path(f"/proc/{recorder.pid}/stat").read_text().split()[13:17]]
    if recorder.returncode != 0:
        sys.exit("the recording has failed")
    return sum(ticks[:2]) / sum(ticks[2:])


def read_folded(folded: str) -> tuple[Counts, float]:
    """Also the share of unmarked stacks. JFR samples only Java's code, and credits a stub to its caller."""
    counts: Counts = collections.Counter()
    marked = total = 0
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        if not stack.startswith("javac;"):
            continue
        total += int(count)
        marked += int(count) if "[incomplete" in stack or "[unread" in stack else 0
        leaves = [name for name in stack.rsplit(";", 2)[1:] if re.match(r"(com|java|jdk|sun)\.", name)]
        if leaves and "tools.javac" in stack:
            counts[leaves[-1]] += int(count)
    return counts, 1 - marked / total


def read_jfr(printed: str) -> Counts:
    events = (event for event in printed.split("jdk.ExecutionSample") if 'sampledThread = "main"' in event)
    return collections.Counter(top[1] for event in events if (top := re.search(r"stackTrace = \[\s*(\S+?)\(", event)))


def main() -> None:
    unspool, jdk, archive = (os.path.abspath(path) for path in sys.argv[1:4])
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive) as sources:
        os.chdir(folder)
        names = [name for name in sources.namelist() if re.match(SOURCES, name)]
        sources.extractall(members=names)
        pathlib.Path("own.jfc").write_text(SETTINGS)
        flags = ["-XX:StartFlightRecording=filename=own.jfr,settings=./own.jfc", *sys.argv[4:]]
        cost = record(unspool, [f"{jdk}/bin/javac", *(f"-J{flag}" for flag in flags), "-nowarn", "-d", "classes",
                                "--patch-module", "jdk.compiler=jdk.compiler", *names])
        ours, unmarked = read_folded(output_of(unspool, "report", "--format", "folded"))
        theirs = read_jfr(output_of(f"{jdk}/bin/jfr", "print", "--stack-depth", "1", "own.jfr"))
    our_hottest, their_hottest = ([name for name, _ in counts.most_common(COMPARED)] for counts in (ours, theirs))
    print("unspool    JFR")
    for name in dict.fromkeys(our_hottest + their_hottest):
        print(f"{ours[name] / ours.total():7.2%} {theirs[name] / theirs.total():6.2%} {name}")
    print(f"{ours.total()} and {theirs.total()} samples; {len(set(our_hottest) & set(their_hottest))} of {COMPARED} "
          f"shared; {unmarked:.2%} of the stacks unmarked; the recorder took {cost:.1%} of javac's CPU time")


main()
