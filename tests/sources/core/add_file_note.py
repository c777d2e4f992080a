"""Gives the core of a static program under qemu-user the NT_FILE note that the kernel's would have.

Usage: add_file_note.py CORE PROGRAM
"""

import os
import pathlib
import struct
import sys

PAGE = 4096


def segments_of(image: bytes) -> list[bytes]:
    table, count = struct.unpack_from("<32xQ16xH", image)
    return [image[table + 56 * i:table + 56 * (i + 1)] for i in range(count)]


path, program = map(pathlib.Path, sys.argv[1:])
rows = []
for segment in segments_of(program.read_bytes()):
    kind, offset, address, size = struct.unpack_from("<I4xQQ8xQ", segment)
    if kind == 1:
        rows.append(struct.pack("<3Q", address & -PAGE, (address + size + PAGE - 1) & -PAGE, offset // PAGE))
files = struct.pack("<2Q", len(rows), PAGE) + b"".join(rows) + len(rows) * (os.fsencode(program) + b"\0")
note = struct.pack("<2I4s8s", 5, len(files), b"ELIF", b"CORE") + files + bytes(-len(files) % 4)
core = path.read_bytes()
segments = segments_of(core) + [struct.pack("<2I6Q", 4, 0, len(core), 0, 0, len(note), 0, 4)]
header = core[:32] + struct.pack("<Q", len(core) + len(note)) + core[40:56] + struct.pack("<H", len(segments))
path.write_bytes(header + core[58:] + note + b"".join(segments))
