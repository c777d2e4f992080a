"""Prints its minor version, and for each code object of some standard modules: its first line, its table in hex, and
the offset and the line of each instruction that starts a line."""

import argparse
import dis
import inspect
import sys
import tarfile
import types
import typing


def describe(code):
    if sys.version_info >= (3, 10):
        table = code.co_linetable
        starts = [(start, line or 0) for start, end, line in code.co_lines() if start < end]
    else:
        table = code.co_lnotab
        starts = dis.findlinestarts(code)
    print(code.co_firstlineno, "x" + table.hex(), *(f"{start} {line}" for start, line in starts))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            describe(constant)


print(sys.version_info.minor)
for module in argparse, inspect, tarfile, typing:
    describe(compile(inspect.getsource(module), "module", "exec"))
