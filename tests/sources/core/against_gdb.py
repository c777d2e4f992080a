"""Compares the address of every frame of every thread of a core with gdb's, and prints the counts as JSON.

Usage: against_gdb.py UNSPOOL PROGRAM CORE
"""

import json
import subprocess
import sys

# A frame is its file and the offset of its pc. Inlined calls and tail calls are on no stack, and unspool shows Python's
# functions in place of its eval loop.
IN_GDB = """
import json
rows = [line.split(None, 4) for line in gdb.execute("info proc mappings", to_string=True).splitlines()]
files = [(int(r[0], 16), int(r[1], 16), int(r[3], 16), r[4]) for r in rows if len(r) == 5 and r[0][:2] == "0x"]
threads = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames = threads[thread.ptid[1]] = []
    frame = gdb.newest_frame()
    while frame is not None:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME) and frame.name() != "_PyEval_EvalFrameDefault":
            pc = frame.pc()
            frames.append(next(([p, pc - s + o] for s, e, o, p in files if s <= pc < e), ["", pc]))
        frame = frame.older()
print("frames:", json.dumps(threads))
"""

unspool, program, core = sys.argv[1:]
printed = subprocess.run(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set auto-load no",
                          "-ex", "set backtrace past-main", "-ex", f"python exec({IN_GDB!r})", program, core],
                         check=True, capture_output=True, text=True).stdout
theirs = json.loads(printed.split("frames:")[-1])
ours = {}
for stack in json.loads(subprocess.check_output([unspool, "stack", "--format", "json", core]))["stacks"]:
    frames = [[frame["module"], int(frame["offset"], 16) + (frame["found_by"] not in ("context", "signal frame"))]
              for frame in stack["frames"] if not frame["inlined"] and frame["offset"]]
    ours.update({str(thread["tid"]): frames for thread in stack["threads"]})
differing = [tid for tid in ours.keys() | theirs.keys() if ours.get(tid) != theirs.get(tid)]
for tid in differing:
    print(f"thread {tid}\n  unspool: {ours.get(tid)}\n  gdb:     {theirs.get(tid)}", file=sys.stderr)
print(json.dumps({"threads": len(theirs), "frames": sum(map(len, theirs.values())), "differing": len(differing)}))
