#!/usr/bin/env python3
"""Names random addresses of a binary with `unspool symbolize` and with llvm-symbolizer-19, and compares the frames.

Usage: against_llvm.py UNSPOOL COUNT BINARY [FILE_FOR_LLVM]

Prints one line of JSON. Addresses agree if they have as many frames, each with the same function, file and line.
"""

import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Frame(NamedTuple):
    function: str
    file: str
    line: int


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def measure(command: list[str], folder: Path) -> dict[str, float]:
    """Runs the command from the file `in` to the file `out`."""
    with open(folder / "in") as source, open(folder / "out", "w") as sink, open(folder / "errors", "w") as errors:
        timed = ["time", "-f", "%e %U %S %M", "-o", str(folder / "time"), *command]
        subprocess.run(timed, check=True, stdin=source, stdout=sink, stderr=errors)
    wall, user, system, peak = map(float, (folder / "time").read_text().split())
    return {"seconds": wall, "cpu_seconds": round(user + system, 2), "megabytes": round(peak / 1000)}


def functions_of(path: str, *options: str) -> list[tuple[int, int, str]]:
    listing = output_of("nm", "--print-size", "--defined-only", "--no-sort", *options, path)
    rows = (line.split(maxsplit=3) for line in listing.splitlines())
    sized_code = (row for row in rows if len(row) == 4 and row[2] in ("t", "T", "W", "i"))
    return [(int(start, 16), int(size, 16), name) for start, size, _, name in sized_code]


def aliases_of(path: str) -> dict[str, set[str]]:
    """For each symbol, the demangled names of all that start where it does, less the marks of clones and versions."""
    by_start: dict[int, set[str]] = {}
    for start, _, name in functions_of(path, "--demangle"):
        plain = re.sub(r" \[clone .*|\.(cold|part|isra|constprop|lto_priv|llvm)\b.*|@.*", "", name)
        by_start.setdefault(start, set()).add(plain)
    aliases: dict[str, set[str]] = {}
    for start, _, name in functions_of(path):
        aliases.setdefault(name, set()).update(by_start[start])
    return aliases


def choose_addresses(functions: list[tuple[int, int, str]], count: int) -> list[int]:
    """Every byte of a function is as likely as any other."""
    extents = sorted({(start, size) for start, size, _ in functions})
    seeded = random.Random(1)
    chosen = seeded.choices(extents, [size for _, size in extents], k=2 * count)
    return list(dict.fromkeys(start + seeded.randrange(size) for start, size in chosen))[:count]


def write_recording(unspool: str, path: Path, binary: str, addresses: list[int]) -> None:
    output_of(unspool, "record", "--engine", "signal", "--no-symbols", "-o", str(path), "--", "true")
    headers = output_of("readelf", "--wide", "--segments", "--notes", binary)
    build_id = re.findall(r"Build ID: (\w+)", headers)[0]
    loads = [[int(field, 16) for field in load] for load in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers)]
    offsets = [next(offset + at - start for offset, start, size in loads if 0 <= at - start < size) for at in addresses]
    with sqlite3.connect(path) as database:
        for table in ("samples", "branches", "frames", "functions", "segments", "modules"):
            database.execute(f"DELETE FROM {table}")
        database.execute("INSERT INTO modules VALUES (0, 'file', ?, ?)", (os.path.realpath(binary), build_id))
        database.executemany("INSERT INTO frames (id, module, offset, kind, generation) VALUES (?, 0, ?, 'native', 0)",
                             enumerate(offsets))
    database.close()


def read_recording(path: Path) -> list[list[Frame]]:
    database = sqlite3.connect(path)
    files = dict(database.execute("SELECT id, path FROM files"))
    functions = database.execute("SELECT name, symbol FROM functions ORDER BY id").fetchall()
    places = database.execute("SELECT function, file, line, inlined_at FROM places ORDER BY id").fetchall()
    stacks = []
    for function, place in database.execute("SELECT function, place FROM frames ORDER BY id"):
        frames = [Frame(functions[function][0], "", 0)] if place is None else []
        while place is not None:
            function, file, line, place = places[place]
            name, symbol = functions[function]
            frames.append(Frame(name if place is None else symbol, files.get(file, ""), line))
        stacks.append(frames)
    return stacks


def read_llvm(text: str) -> list[list[Frame]]:
    stacks = []
    for block in text.strip().split("\n\n"):
        lines = block.split("\n")
        places = (place.rsplit(":", 2) for place in lines[1::2])
        stacks.append([Frame(name, file.strip("?"), int(line)) for name, (file, line, _) in zip(lines[::2], places)])
    return stacks


def is_same_file(ours: str, theirs: str) -> bool:
    """LLVM puts a unit's folder twice before its files, if that is a relative one."""
    theirs = os.path.normpath(theirs) if theirs else ""
    return ours == theirs or (ours != "" and theirs.endswith("/" + ours))


def agree(ours: list[Frame], theirs: list[Frame], aliases: dict[str, set[str]]) -> bool:
    """LLVM gives the outermost function any of its aliases. We leave out a return type, and a file that has no line."""
    if len(ours) != len(theirs):
        return False
    # We name all functions that were folded into one, and add a file or a suffix to tell namesakes apart.
    for name in re.sub(r" or others$| \([\w.+-]+\.\w+\)$|\.(lto_priv|llvm)\.\d+$", "", ours[-1].function).split(" or "):
        if not any(f" {alias}".endswith(f" {name}") for alias in aliases.get(theirs[-1].function, ())):
            return False
    return [frame.function for frame in ours[:-1]] == [frame.function for frame in theirs[:-1]] and all(
        one.line == other.line and (one.line == 0 or is_same_file(one.file, other.file))
        for one, other in zip(ours, theirs))


def main(unspool: str, count: str, binary: str, for_llvm: str = "") -> None:
    addresses = sorted(choose_addresses(functions_of(for_llvm or binary), int(count)))
    aliases = aliases_of(for_llvm or binary)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").write_text("".join(f"{address:#x}\n" for address in addresses))
        write_recording(unspool, folder / "a.db", binary, addresses)
        our_cost = measure([unspool, "symbolize", str(folder / "a.db")], folder)
        warnings = [line for line in (folder / "errors").read_text().splitlines() if "warning" in line]
        ours = read_recording(folder / "a.db")
        llvm = [shutil.which("llvm-symbolizer-19") or "llvm-symbolizer", "--no-demangle", "--obj", for_llvm or binary]
        their_cost = measure(llvm, folder)
        theirs = read_llvm((folder / "out").read_text())
    differences = [(hex(address), one, other) for address, one, other in zip(addresses, ours, theirs, strict=True)
                   if not agree(one, other, aliases)]
    print(json.dumps({"addresses": len(addresses), "agree": len(addresses) - len(differences),
                      "inlined": sum(len(frames) > 1 for frames in ours), "unspool": our_cost, "llvm": their_cost,
                      "warnings": warnings, "differences": differences[:: len(differences) // 5 + 1]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
