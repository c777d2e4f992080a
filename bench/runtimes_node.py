"""Compares the TypeScript compiler's hottest functions by unspool with those by `node --cpu-prof`, in the same run.

Usage: runtimes_node.py UNSPOOL [NODE]    prints the first 20, with their shares of the time under JavaScript
"""

import collections
import json
import pathlib
import subprocess
import sys
import tempfile

COMPARED = 20
TYPESCRIPT = pathlib.Path("/usr/share/nodejs/typescript/lib")
COMPILE = [str(TYPESCRIPT / "tsc.js"), "--noEmit", "--strict", "--target", "esnext", "--lib", "esnext,dom",
           str(TYPESCRIPT / "typescript.d.ts"), str(TYPESCRIPT / "protocol.d.ts")]


def shares(counts: collections.Counter[str]) -> dict[str, float]:
    return {name: 100 * count / counts.total() for name, count in counts.most_common()}


def read_cpu_profile(path: pathlib.Path) -> collections.Counter[str]:
    """Only the compiler's named functions count. Others' time goes to the nearest such caller."""
    profile = json.loads(path.read_text(encoding="utf-8"))
    owners: dict[int, str] = {}
    for node in profile["nodes"]:  # callers come first
        frame = node["callFrame"]
        if frame["url"].endswith("tsc.js") and frame["functionName"]:
            owners[node["id"]] = frame["functionName"]
        if node["id"] in owners:
            owners.update(dict.fromkeys(node.get("children", []), owners[node["id"]]))
    return collections.Counter(owners[sample] for sample in profile["samples"] if sample in owners)


def read_folded(text: str, names: set[str]) -> collections.Counter[str]:
    """V8's profiler shows the collector apart, under no function, and does not see itself write its file."""
    counts: collections.Counter[str] = collections.Counter()
    for line in text.splitlines():
        stack, _, count = line.rpartition(" ")
        known = [frame for frame in stack.split(";") if frame in names]
        if known and "Heap::CollectGarbage" not in stack and "node::profiler::" not in stack:
            counts[known[-1]] += int(count)
    return counts


def main(unspool: str, node: str = "node") -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording = f"{folder}/tsc.db"
        # The compiler's exit status tells of errors in what it checks.
        subprocess.run([unspool, "record", "-o", recording, "--", node, "--cpu-prof", f"--cpu-prof-dir={folder}",
                        "--cpu-prof-name=tsc.json", *COMPILE], check=False, capture_output=True)
        profile = pathlib.Path(folder, "tsc.json")
        theirs = shares(read_cpu_profile(profile))
        names = {one["callFrame"]["functionName"] for one in json.loads(profile.read_text(encoding="utf-8"))["nodes"]
                 if one["callFrame"]["url"].endswith("tsc.js")}
        folded = subprocess.check_output([unspool, "report", "--format", "folded", recording], text=True)
    ours = shares(read_folded(folded, names))
    hottest = list(ours)[:COMPARED]
    print("unspool  --cpu-prof")
    for name in hottest + [name for name in list(theirs)[:COMPARED] if name not in hottest]:
        print(f"{ours.get(name, 0):6.1f}% {theirs.get(name, 0):10.1f}%  {name}")
    print(f"{len(set(hottest) & set(list(theirs)[:COMPARED]))} of the first {COMPARED} are the same")


main(*sys.argv[1:])
