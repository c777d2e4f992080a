"""A small HotSpot 17 for fuzz/hotspot.cc, in which a compiled method has been called by an interpreted one."""

import struct

START = 0x10000
STACK = 0x7ffc0000

# Each field takes a word, in this order.
FIELDS = {
    "GrowableArrayBase": "_len", "GrowableArray<int>": "_ _data", "VirtualSpace": "_low_boundary _high_boundary",
    "CodeHeap": "_memory _ _segmap _log2_segment_size", "HeapBlock::Header": "_used", "HeapBlock": "_",
    "StubQueue": "_stub_buffer _queue_end", "InterpreterCodelet": "_size _description",
    "CodeBlob": "_name _size _frame_size _frame_complete_offset _code_begin _code_end",
    "CompiledMethod": "_ " * 6 + "_method _deopt_handler_begin _deopt_mh_handler_begin _scopes_data_begin",
    "nmethod": "_ " * 10 + "_compile_id _stub_offset _orig_pc_offset _metadata_offset _scopes_pcs_offset "
                           "_dependencies_offset",
    "PcDesc": "_pc_offset _scope_decode_offset", "Method": "_constMethod _access_flags",
    "ConstMethod": "_constants _constMethod_size _flags _code_size _name_index",
    "ConstantPool": "_pool_holder _length _source_file_name_index", "Klass": "_name", "InstanceKlass": "_ _constants",
    "Symbol": "_length _body",
}


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


class Memory:
    def __init__(self) -> None:
        self.data = bytearray(88)

    def next(self) -> int:
        return START + len(self.data)

    def add(self, data: bytes) -> int:
        address = self.next()
        self.data += data + bytes(-len(data) % 8)
        return address

    def text(self, text: str) -> int:
        return self.add(text.encode() + b"\0")

    def symbol(self, text: str) -> int:
        return self.add(words(len(text)) + text.encode())


def add_tables(memory: Memory, statics: dict[str, int]) -> None:
    fields = sizes = b""
    for kind, names in FIELDS.items():
        address = memory.text(kind)
        sizes += words(address, 8 * len(names.split()))
        fields += b"".join(words(address, memory.text(name), 0, 8 * i) for i, name in enumerate(names.split())
                           if name != "_")
    for name, value in statics.items():
        fields += words(*map(memory.text, name.split("::")), 1, memory.add(words(value)))
    structs, types = memory.add(fields + bytes(32)), memory.add(sizes + bytes(16))
    memory.data[:88] = words(structs, 32, 0, 8, 16, 24, 24, types, 16, 0, 8)


def make_parts() -> list[bytes]:
    memory = Memory()
    names = [memory.symbol(name) for name in ("shop/Shop+0x10", "handle", "Shop.java")]
    holder = memory.add(words(names[0], memory.next() + 16))
    pool = memory.add(words(holder, 3, 2, *names))
    const_method = memory.add(words(pool, 7, 1, 8, 1, 0) + bytes([0xff, 0, 20, 0x11]))
    method = memory.add(words(const_method, 0))
    compiled_name, interpreter_name, entry_name = map(memory.text, ("nmethod", "Interpreter", "method entry point"))

    # Each blob takes one segment of 256 bytes.
    compiled = memory.next() + 8
    code = bytes.fromhex("55 4883ec10 7405 e8f4ffffff 4883c410 5d c3").ljust(32, b"\xf4")
    memory.add((words(1, compiled_name, 248, 4, 5, compiled + 128, compiled + 160, method, compiled + 156, 0,
                      compiled + 168, 1, 152, 0, 160, 176, 192)
                + code + words(method) + bytes([0, 0, 1, 1, 1, 1, 3, 0]) + words(12, 4)).ljust(256, b"\0"))
    interpreter = memory.next() + 8
    code = bytes.fromhex("58 6a00 50 55 488bec 4155 ffd0 488b5df8 c9 415d 488be3 41ffe5").ljust(48, b"\xf4")
    memory.add((words(1, interpreter_name, 248, 0, 0, interpreter + 48, interpreter + 112, 64, entry_name)
                + code).ljust(256, b"\0"))
    heap = memory.add(words(compiled - 8, compiled + 504, memory.add(bytes(8)), 8))
    add_tables(memory, {"Abstract_VM_Version::_vm_major_version": 17, "PerfMemory::_start": 0,
                        "StubRoutines::_call_stub_return_address": interpreter + 104,
                        "CodeCache::_heaps": memory.add(words(1, memory.add(words(heap)))),
                        "AbstractInterpreter::_code": memory.add(words(interpreter + 48, 64))})

    frame = STACK + 128
    registers = words(0, 0, 0, method, 0, 0, 0, STACK, *[0] * 8, compiled + 133)
    stack = words(0, 0, 0, compiled + 140, 0, 0, frame, interpreter + 76, const_method + 42, 0, 0, 0, 0, method, 0,
                  frame + 16, frame + 32, interpreter + 104, 0, 0, 0, 0)
    return [bytes(memory.data), registers, stack, bytes(memory.data)]
