#!/usr/bin/env python3
"""Compares the annotations of a perf.data's hottest functions with `perf annotate` and `objdump --line-numbers`.

Usage: against_perf.py UNSPOOL PERF_DATA FUNCTIONS

The file has one sample a millisecond of cpu-clock. Prints one line of JSON. An instruction agrees with perf if both
have it and give it the same samples, to the three figures that unspool prints, and with objdump if both have it and
give it the same file name and line.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

MILLISECONDS = {"ms": 1, "s": 1000}


class Instruction(NamedTuple):
    samples: float
    line: str


def output_of(*command: str) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True, errors="replace").stdout.splitlines()


def by_unspool(unspool: str, data: str) -> dict[str, dict[int, Instruction]]:
    """By module and address."""
    modules: dict[str, dict[int, Instruction]] = {}
    module: dict[int, Instruction] = {}
    margin = 0  # where the addresses end; 0 outside the code of a whole function
    place = ""
    for row in output_of(unspool, "report", data, "--format=annotate", "--unfold", "--function=.", "--top=100000"):
        if heading := re.match(r" +Self .* Function in (\S+)$", row):
            module, margin = modules.setdefault(heading[1], {}), 0
        elif heading := re.match(r"( +Self .*? (Address|Line))  (Inlined in )?", row):
            margin, place = len(heading[1]) if heading[2] == "Address" and not heading[3] else 0, ""
        elif margin and (figures := row[:margin].split()):
            samples = float(figures[1]) * MILLISECONDS[figures[2]] if figures[0].endswith("%") else 0
            module[int(figures[-1].lstrip("."), 16)] = Instruction(samples, place)
        elif margin and row:
            place = row.split()[0]
    return modules


def hottest_by_perf(data: str) -> list[tuple[str, str]]:
    """Paths and symbols. perf's PLT stubs have no code that it can show."""
    rows = output_of("perf", "report", "-i", data, "--stdio", "-v", "--sort=dso,symbol", "--no-children", "-g", "none",
                     "--no-demangle")
    found = [re.match(r" +[\d.]+% +(/\S+) .* \[\.\] (\S+)", row) for row in rows]
    return [(one[1], one[2]) for one in found if one and not re.match(r"0x|.*@plt", one[2])]


def by_perf(data: str, path: str, symbol: str) -> dict[int, int]:
    rows = output_of("perf", "annotate", "-i", data, "--stdio", "--show-nr-samples", "--no-source", "--no-demangle",
                     "--dsos", Path(path).name, "--symbol", symbol)
    found = [re.match(r" +(\d+) : +([0-9a-f]+): ", row) for row in rows]
    return {int(one[2], 16): int(one[1]) for one in found if one}


def by_objdump(path: str, first: int, last: int) -> dict[int, str]:
    lines = {}
    place = ""
    for row in output_of("objdump", "--disassemble", "--line-numbers", "--no-show-raw-insn", f"--start-address={first}",
                         f"--stop-address={last + 15}", path):
        if source := re.match(r"(\S+:\d+)( \(discriminator \d+\))?$", row):
            place = Path(source[1]).name
        elif (instruction := re.match(r" +([0-9a-f]+):\t", row)) and int(instruction[1], 16) <= last:
            lines[int(instruction[1], 16)] = place
    return lines


def is_printed_as(samples: int, printed: float) -> bool:
    return abs(printed - samples) <= (samples / 200 if samples >= 1000 else 0)


def main() -> None:
    unspool, data, count = sys.argv[1:]
    modules = by_unspool(unspool, data)
    totals = dict.fromkeys(["functions", "samples", "instructions", "with_lines", "as_perf", "as_objdump"], 0)
    differences = []
    for path, symbol in hottest_by_perf(data)[:int(count)]:
        samples = by_perf(data, path, symbol)
        first, last = min(samples), max(samples)
        lines = by_objdump(path, first, last)
        own = {address: one for address, one in modules[Path(path).name].items() if first <= address <= last}
        totals["functions"] += 1
        totals["samples"] += sum(samples.values())
        for address in sorted(own.keys() | samples.keys() | lines.keys()):
            ours, theirs = own.get(address), samples.get(address)
            as_perf = ours is not None and theirs is not None and is_printed_as(theirs, ours.samples)
            as_objdump = ours is not None and ours.line == lines.get(address)
            totals["instructions"] += 1
            totals["with_lines"] += bool(lines.get(address))
            totals["as_perf"] += as_perf
            totals["as_objdump"] += as_objdump
            if not (as_perf and as_objdump):
                differences.append(f"{symbol} {address:x}: {ours}; perf {theirs}; objdump {lines.get(address)}")
    print(json.dumps({**totals, "differences": differences[:20]}))


if __name__ == "__main__":
    main()
