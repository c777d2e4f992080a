"""Makes the fuzzers' first inputs, in FOLDER/TARGET. Each target's source says what its input holds.

Usage: make_seeds.py FOLDER
"""

import pathlib
import random
import struct
import subprocess
import sys
import tempfile

import hotspot_seed

MACHINES = {"x86_64": 62, "aarch64": 183, "riscv64": 243}
SOURCE = pathlib.Path(__file__).resolve().with_name("seed_program.c")
SEEDS = pathlib.Path(sys.argv[1]).resolve()


def save(target: str, name: str, *parts: bytes) -> None:
    (SEEDS / target).mkdir(parents=True, exist_ok=True)
    (SEEDS / target / name).write_bytes(b"<part>".join(parts))


def sections_of(image: bytes) -> dict[str, tuple[int, bytes]]:
    """The address and the contents of each section, by name."""
    table, count, names = struct.unpack_from("<40xQ12xHH", image)
    headers = [struct.unpack_from("<I12xQQQ", image, table + 64 * i) for i in range(count)]
    strings = image[headers[names][2]:]
    return {strings[name:].split(b"\0")[0].decode(): (address, image[offset:offset + size])
            for name, address, offset, size in headers}


def save_walks(name: str, machine: int, code: tuple[int, bytes], table: tuple[int, bytes]) -> None:
    chance = random.Random(name)

    def word() -> bytes:
        if chance.random() < 0.3:
            return bytes([0, chance.randrange(64)])
        return struct.pack("<BH", 3, chance.randrange(len(code[1])))

    for number in range(4):
        registers = b"".join(bytes([register]) + word() for register in (1, 6, 8, 29, 30))
        start = struct.pack("<HQQQBBHBBB", machine, code[0], table[0], 0x7ffc0000, 1, 1,
                            chance.randrange(len(code[1])) & ~3, 0, 0, 2)
        save("walker", f"{name}-{number}", start + registers, code[1], table[1], b"".join(word() for _ in range(64)))


def save_library(architecture: str, variant: str, options: list[str], work: pathlib.Path) -> None:
    name = f"{architecture}-{variant}"
    library = work / name
    subprocess.run([f"{architecture}-linux-gnu-gcc", "-O2", "-fPIC", "-shared", "-nostdlib",
                    "-Wl,--build-id,-z,max-page-size=16,-z,common-page-size=16,-z,noseparate-code,-z,norelro",
                    *options, SOURCE, "-o", library], check=True)
    if variant == "linked":
        objcopy = f"{architecture}-linux-gnu-objcopy"
        subprocess.run(["xz", "--keep", "-0", library], check=True)
        subprocess.run([objcopy, "--strip-all", f"--add-gnu-debuglink={library}",
                        f"--add-section=.gnu_debugdata={library}.xz", library], check=True)
    image = library.read_bytes()
    save("elf", name, image)

    sections = sections_of(image)
    code = sections[".text"]
    machine = MACHINES[architecture]
    save("decoders", name, struct.pack("<HQii", machine, code[0], 0x1000, 5), code[1])
    save_walks(name, machine, code, sections.get(".eh_frame", (0, b"")))
    for is_debug, section in enumerate((".eh_frame", ".debug_frame")):
        if section in sections:
            address, table = sections[section]
            plt_expression = bytes.fromhex("7708 8000 3f1a 3b2a 3324 22")
            save("cfi", name + section, struct.pack("<QB", address, is_debug), table, plt_expression)
    if ".sframe" in sections:
        address, table = sections[".sframe"]
        for version in (1, 2, 3):  # the assembler writes one of them, and the rest are a start
            save("sframe", f"{name}-{version}", struct.pack("<Q", address), table[:2] + bytes([version]) + table[3:])


def save_libraries(work: pathlib.Path) -> None:
    tables = ["-fasynchronous-unwind-tables"]
    no_tables = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    variants = {"plain": tables, "bare": [*no_tables, "-Wl,--hash-style=sysv"], "debug": [*no_tables, "-g1"],
                "compressed": [*no_tables, "-g1", "-gz"], "linked": [*tables, "-fno-omit-frame-pointer"]}
    for architecture in MACHINES:
        for variant, options in variants.items():
            save_library(architecture, variant, options, work)
        if architecture != "riscv64":
            save_library(architecture, "sframe", [*tables, "-Wa,--gsframe"], work)


def save_dwarf(work: pathlib.Path) -> None:
    """Clang's has the sums of sources. The packages are in DWARF 5's format, and in GNU's."""
    (work / "a.cc").write_text("""
        int outside(int);
        namespace { struct S { static int twice(int n) { return outside(n) + outside(2); } }; }
        int choose(int n) { return [&] { return S::twice(n) + 1; }() * 3; }
    """)
    link = ["-O2", "-g", "-fPIC", "-shared", "-nostdlib", "-Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro"]
    for compiler in ("g++", "clang++-19"):
        for version in (4, 5):
            subprocess.run([compiler, *link, f"-gdwarf-{version}", "a.cc", "-o", "a"], cwd=work, check=True)
            save("elf", f"{compiler}-{version}", (work / "a").read_bytes())
    for version in (4, 5):
        for command in (["clang++-19", "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-fPIC", "-c", "a.cc"],
                        ["clang++-19", *link, "a.o", "-o", "a"], ["llvm-dwp-19", "a.dwo", "-o", "a.dwp"]):
            subprocess.run(command, cwd=work, check=True)
        save("elf", f"skeleton-{version}", (work / "a").read_bytes())
        save("elf", f"package-{version}", (work / "a.dwp").read_bytes())
    subprocess.run(["gcc", "-O2", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-e,choose,--defsym=outside=grow",
                    SOURCE, "-o", work / "a"], check=True)
    save("elf", "program", (work / "a").read_bytes())
    save("elf", "script", b"#! /bin/sh -e\n")


def save_recordings(work: pathlib.Path) -> None:
    variants = {"dwarf": ["--call-graph=dwarf,64"], "chains": ["-g", "--buildid-mmap", "-k", "monotonic"],
                "compressed": ["-g", "-z"], "group": ["-e", "{task-clock,page-faults}:Su", "--switch-events"]}
    for name, options in variants.items():
        for output in (str(work / name), "-"):
            result = subprocess.run(["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "2000",
                                     *options, "-o", output, "--", "sh", "-c", "for i in $(seq 2000); do :; done"],
                                    stdout=subprocess.PIPE, check=False)
            if result.returncode != 0:
                print(f"make_seeds.py: perf cannot record '{name}' here", file=sys.stderr)
            elif output == "-":
                save("perf_data", f"{name}-pipe", result.stdout)
            else:
                save("perf_data", name, (work / name).read_bytes())
    save("perf_data", "empty-pipe", b"PERFILE2" + struct.pack("<Q", 16))


def save_generated_code() -> None:
    save("jit", "map", b"1000 20 JS:*first file.js:1\n0x1010 0x40 _ZN5outer5innerIiEEvT_\n2000 8 _RNvC5crate4main\n")
    save("jit", "d", b"1000 20 _D3app__T4leafTlZQiFNbNiNflZv\n")
    load = struct.pack("<IIQQQQ", 1, 1, 0x1000, 0x1000, 2, 7) + b"first\0\x90\xc3"
    move = struct.pack("<IIQQQQQ", 1, 1, 0x2000, 0x1000, 0x2000, 2, 7)
    records = [struct.pack("<IIQ", kind, 16 + len(body), 10 + kind) + body for kind, body in enumerate((load, move))]
    save("jit", "dump", struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) + b"".join(records))


def save_registries() -> None:
    """Each is memory at 0x10000, whose first word may start any of the lists."""
    base = 0x10000
    table = bytes.fromhex("14000000 00000000 01000178 100c0708 90010000 00000000 1c000000 1c000000")
    table += struct.pack("<QQ", 0x1000, 16) + bytes.fromhex("440e3000 00000000 00000000")
    libgcc_object = struct.pack("<6Q", 0, 0, 0, base + 0x200, 0, 0)
    node = struct.pack("<QII3Q", 0, 1, 1, 0x1000, 16, base + 0x100)
    save("registries", "list", libgcc_object.ljust(0x200, b"\0") + table)
    save("registries", "tree", node.ljust(0x100, b"\0") + libgcc_object.ljust(0x100, b"\0") + table)
    with tempfile.TemporaryDirectory() as work:
        subprocess.run(["gcc", "-O2", "-c", SOURCE, "-o", f"{work}/a.o"], check=True)
        file = pathlib.Path(work, "a.o").read_bytes()
    save("registries", "gdb", struct.pack("<II6Q", 1, 0, 0, base + 24, 0, 0, base + 56, len(file)) + file)


def save_go() -> None:
    """A real Go program is too large. In this one each function takes 16 bytes, and calls the next."""
    functions = [("runtime.goexit", 1), ("main.main", 0), ("runtime.cgocallback", 2), ("runtime.asmcgocall", 2),
                 ("runtime.morestack", 2), ("runtime.asyncPreempt", 0), ("runtime.systemstack", 2),
                 ("main.main.func1", 0)]
    count = len(functions)
    text = "".join(f"f{i}: push %rbp; mov %rsp, %rbp; call f{(i + 1) % count}; pop %rbp; ret; .balign 16\n"
                   for i in range(count))
    names = "".join(f'n{i}: .asciz "{name}"\n' for i, (name, _) in enumerate(functions))
    index = "".join(f".long {16 * i}, r{i} - functions\n" for i in range(count))
    records = "".join(f"r{i}: .long {16 * i}, n{i} - names, 0, 0, 1, 8, 8, 3, 0, 1; .byte 0, {flags}, 0, 4\n"
                      ".long 0, 0, 11, 0, 0, 0, 0\n" for i, (_, flags) in enumerate(functions))
    source = f"""
        .text; .balign 16\n{text}
        .section .rodata; .balign 8
        header: .long 0xfffffff1; .byte 0, 0, 1, 8; .quad {count}, 1, 0, names - header, units - header, names - header
        .quad values - header, functions - header
        names: {names}
        units: .long 0
        values: .byte 0, 2, 1, 16, 9, 15, 1, 0, 2, 11, 0, 0, 4, 2, 5, 1, 2, 0
        functions: {index} .long {16 * count}\n{records}
        trees: .long 0, 0, 1, 7
        .section .go.buildinfo, "aw"; .ascii "\\377 Go buildinf:\\10\\2"; .zero 16; .ascii "\\6go1.21"
        .section .noptrdata, "aw"; .balign 8
        .quad header, names; .zero 144; .quad f0, f0 + {16 * count}, f0; .zero 136; .quad trees
    """
    link = ["gcc", "-shared", "-nostdlib", "-Wl,-z,max-page-size=16,-z,common-page-size=16,-z,norelro"]
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([*link, "-s", "-x", "assembler", "-", "-o", f"{work}/go"], input=source.encode(), check=True)
        image = pathlib.Path(work, "go").read_bytes()
        subprocess.run([*link, "-m32", "-O2", "-g", "-gz", "-fPIC", "-ffreestanding", SOURCE, "-o", f"{work}/narrow"],
                       check=True)
        save("elf", "narrow", pathlib.Path(work, "narrow").read_bytes())
    start = sections_of(image)[".text"][0]
    stack = b"".join(struct.pack("<QQ", 0x7ffc0010 + 16 * (count - 1 - i), start + 16 * (i - 1) + 9)
                     for i in range(count - 1, 0, -1))
    save("go", "made", image, struct.pack("<QQ", start + 16 * count - 12, 0x7ffc0000), stack)


def save_python() -> None:
    """CPython 3.11 with one thread, in one function."""
    interpreter, thread, cframe, root, frame, code, name, lines = (0x10000 + 0x100 * i for i in range(1, 9))
    words = {0x10000: interpreter, interpreter + 16: thread, thread + 56: cframe, thread + 152: 0x20000,
             cframe + 8: frame, cframe + 16: root, frame + 32: code, frame + 56: code + 186, frame + 64: 1 << 32,
             code: 1, code + 72: 7, code + 112: name, code + 120: name, code + 128: name, code + 136: lines,
             name + 16: 1, name + 24: 99, name + 32: 0xe4, name + 48: ord("f"), lines + 16: 4, lines + 32: 0x0204e980}
    memory = b"".join(struct.pack("<Q", words.get(address, 0)) for address in range(0x10000, 0x10900, 8))
    save("python", "standstill", bytes([3, 0, 0, 0, 255, 64]), memory)
    save("python", "copied", bytes([3, 1, 1, 0, 255, 64]), memory, b"", struct.pack("<4Q", code, 2, 5, cframe))
    save("python", "described", bytes([6, 0, 0, 0, 255, 64]), memory, b"xdebugpy" + bytes(1016))


def save_v8() -> None:
    """A builtin without a frame, under a frame of each tier of V8 13.6."""
    builtins, base, stack = 0x10000, 0x100000, 0x7f0000
    heap = bytearray()

    def words(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}Q", *values)

    def put(kind: int, *fields: int, tail: bytes = b"") -> int:
        """An object, after a map of its own."""
        heap.extend(bytes(-(len(heap) + 48) % 64) + words(base + 1, kind << 32))
        address = base + len(heap) + 1
        heap.extend(words(address - 16, *fields) + tail)
        return address

    def array(kind: int, *items: int) -> int:
        return put(kind, len(items) << 32, *items)

    def sized(kind: int, data: bytes) -> int:
        return put(kind, len(data) << 32, tail=data)

    def code(kind: int, data: int, table: int, safepoints: bytes = b"") -> int:
        """Gives the return address of its call."""
        instructions = bytes.fromhex("554889e55657ffd1" "0f8505000000" "488be55dc3" "41ff55d0")
        holder = put(192, 0, 0, 0, tail=instructions + safepoints)
        whole = put(187, data, table, 0, holder, holder + 31, kind << 32, len(safepoints) << 32 | len(instructions))
        struct.pack_into("<Q", heap, holder + 7 - base, whole)
        return holder + 31 + 8

    heap.extend(words(base + 1, 272 << 32))
    name = sized(8, b"name")
    script = put(167, put(41, 8 << 32, sized(8, b"a\nb\n"), put(43, 4 << 32, name, 0)), name, 0, 0, 0, 0, 0, 1 << 32)
    bytecode = put(186, 4 << 32, 0, sized(196, b"\2\x08"), 0, 0, 0, 0, tail=b"\4\0\4\4")
    shared = put(282, bytecode, 0, put(280, 0x7004, 0, 0, 0, 8 << 32, name, 0, name), 0, script, 0, 0)
    closure = put(2065, 0, 0, 0, shared)
    translation = sized(196, bytes([14, 0, 4, 4, 1, 0, 2, 0, 0, 1, 0, 0, 0, 0]))
    data = array(193, translation, 0, 0, array(199, shared + 2), 0, 0, 0, put(195, shared), sized(196, words(2, 0)),
                 19 << 32, 0, 0, 0, 0, 0)
    safepoints = struct.pack("<4I4B", 0, 1, 0x91, 0, 8, 1, 20, 0)
    returns = [builtins + 64 + 10, code(10, bytecode, sized(196, b"\4\2\4")), code(11, data, 0, safepoints),
               code(12, data, sized(196, b"\2\x84\x80\x80\x80\x10")), 0]
    frames = words(returns[0]) + b"".join(
        words(63 << 32, bytecode, 0, closure, closure, stack + 48 + 56 * (i + 1), returns[i + 1]) for i in range(4))
    pairs = b"".join(words(stack + 48 + 56 * i, shared) for i in range(4))
    blob = b"\x59\x51\xc3".ljust(64, b"\xcc") + bytes.fromhex("554889e54b8b0cd7ffd1c9c3").ljust(64, b"\xcc")
    for seed, copied in (("with_tick", pairs), ("without_tick", b"")):
        save("v8", seed, words(3, builtins, stack + 48, returns[0]), struct.pack("<6I", 0, 3, 0, 64, 12, 0), blob,
             15 * b"\1", copied, frames, bytes(heap) + bytes(8), bytes(heap) + bytes(8))


def save_rows() -> None:
    def text(value: bytes) -> bytes:
        return bytes([len(value)]) + value

    def numbers(kind: str, *values: int) -> bytes:
        return struct.pack(f"<B{len(values)}{kind}", len(values), *values)

    names = b"\2" + text(b"outer") + text(b"inner")
    lines = numbers("I", 1, 2)
    module = struct.pack("<QB", 1, 0) + text(b"/bin/a") + text(b"ab") + 3 * numbers("Q", 64)
    frame = struct.pack("<QQB", 1, 16, 3) + 3 * names + 2 * lines + names + lines
    stack = struct.pack("<I2sQB", 9, text(b"a"), 5, 0) + numbers("Q", 1, 2) + numbers("Q", 16, 32) + numbers("B", 0, 4)
    packed = struct.pack("<I2sQB", 9, text(b"a"), 6, 0) + text(struct.pack("<BBQBBBB", 0, 0, 1, 16, 4, 0, 48))
    watches = b"".join(text(b"a") + struct.pack("<QIQQ", agent, 9, 1000, 0) for agent in (1, 2))
    sample = (struct.pack("<IIQI", 9, 1000, 1, 0) + 3 * text(b"a") + 2 * names + struct.pack("<IQ", 19, 0)
              + numbers("Q", 5) + numbers("I", 3))
    save("fleet_rows", "rows", module, frame, stack, packed, watches, sample)


def save_otlp_responses() -> None:
    date = b"Sun, 06 Nov 1994 08:49:37 GMT"
    save("otlp_response", "partial", struct.pack(">H", 200), b"\x0a\x06\x08\x02\x12\x02no", b"application/x-protobuf")
    save("otlp_response", "status", struct.pack(">H", 503), b"\x08\x0e\x12\x0ano TOKENAB", b"", date, date, b"TOKENAB")
    save("otlp_response", "text", struct.pack(">H", 429), b"slow\ndown", b"text/plain", b"120")


def save_crash_reports() -> None:
    frame = b"  #3 0x00007f12345678ab _ZN1a1bEv+0x1c in /a b/lib.so+0x2724a build-id 93ac61ec [interrupted] [guessed]"
    save("crash_report", "plain", frame + b"\n  #4 0x0000000000000010 ??\n  #5 0x0000000000401000 ?? in /a+0x1000\n")
    save("crash_report", "coloured", b"Jan 1 host a[1]: \033[31m" + frame + b"\033[0m\r\n")
    save("crash_report", "json", b'{"log":"' + 2 * (frame.replace(b"/", b"\\/") + b"\\n") + b'"}\n')
    save("crash_report", "syslog", 2 * (b"#012" + frame))


def save_times() -> None:
    save("time_range", "dates", b"2026-10-25T02:30:00.5+02:00", b"2026/10/26, 4:04 p.m. UTC-5")
    save("time_range", "clocks", b"23:50", b"00:10:30")
    save("time_range", "days", b"yesterday at 16:04 Z", b"today")
    save("time_range", "durations", b"1.5 hours 10min ago", b"now-1e2s")
    save("time_range", "others", b"@1792891800", b"01/02/2026 16:04 CST")


def save_texts(target: str, seeds: list[list[str]]) -> None:
    for number, parts in enumerate(seeds):
        save(target, f"{parts[0]}-{number}", *(part.encode() for part in parts))


def save_kernel_texts() -> None:
    pmu = ["4\n", "config:0-7,32-35\n", "config1:8-15\n", "event=0xcd,umask=1\n", "sched:switch\nirq:entry\n"]
    events = ["cycles:upp, r1a8,cpu-clock", "cpu/event=0x1c2,umask=3,period=10,name=a/k", "alias,cpu/config2=1,freq=9/",
              "sched:s*:k", "swatch"]
    pod = "/kubepods.slice/kubepods-pod12345678_1234_1234_1234_123456789abc.slice"
    save_texts("procfs", [
        ["maps", "1000-2000 r--p 00000000 fe:01 12   /a b\n2000-3000 r-xp 00001000 fe:01 12   /a b (deleted)\n"],
        ["maps", "1000-2000 r-xp 00000000 00:00 0    [vdso]\n5000-6000 rw-s 00000000 00:01 3 /SYSV00\n"],
        ["process", "Name:\ta\nState:\tT (stopped)\nTgid:\t7\nPid:\t7\nUid:\t1\t1\t1\t1\nNStgid:\t7\t1\n"
                    "NSpid:\t7\t1\nvoluntary_ctxt_switches:\t3\n"],
        ["process", "7 (a) b) S " + " ".join(map(str, range(4, 53))) + "\n"],
        ["process", "202 0x1000 0x80 0x2 0x0 0x0 0x0 0x7ffc0000 0x401000\n"],
        ["process", "monotonic 5 100\nboottime 0 0\n"],
        ["machine", "0-3,6,8-11\n"],
        ["machine", "none /a\\040b cgroup2 rw,nosuid 0 0\n"],
        ["machine", "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0abcd"],
        ["kallsyms", "ffff1000 T _text\nffff0ff0 t __pfx_f\nffffa010 t f\t[ext4]\nffff2000 W g\nffff3000 D _edata\n"],
        ["cgroup", f"{pod}/cri-containerd-{32 * 'ab'}.scope"],
        ["cgroup", "/lxc.payload.a/systemd-nspawn@b.service/"],
        *(["events", text, *pmu] for text in events)])


def save_short_texts() -> None:
    symbols = ["_ZN1a1bIJiPcEEEvDpT_.cold.1@V1", "_ZNK1AlsB5cxx11IiEEvRKS_", "_RINvC1a1fFG_RL0_hEuEB2_",
               "_D3app__T4leafTlZQiFNbNiNflZv", "pack__proc__2"]
    probes = ["libc:mall*", "/a/b.so+0x1f", "...c.so:operator*(char*)@plt", "main.(*T).f\\x41[a-z]", "a::b<int>"]
    save_texts("text", [
        ["escapes", "a%2Fb \x1b é€😀"], ["quantity", "1.5e3ms"], ["quantity", "0123"],
        *(["symbol", symbol] for symbol in symbols),
        *(["probe", text, "_ZN1a1bIiEEvv", "/lib/libc.so.6"] for text in probes),
        *(["filter", text, "a::b<c<d>>(e)"] for text in ("^a.*(b|c)$", "[unknown]", "a::b<...>(...)", "...b<c…", "b(")),
        ["store", "https://[::1]:8443/a%20b?cluster=c"], ["store", "http://host"],
        ["answer", "row\n", "Code: 241. DB::Exception: Memory limit\n"],
        ["otlp", "http://host:4318/a/", "authorization=Basic%20YTpi, b=", "100", "gzip", "http/protobuf", "a=b%2C,c=d"],
        ["gdb", '+$lsve.xml#00+$m<reg name="vg" #00$lregnum="85"/>#00$T05thread:1;#00'],
        ["debuginfod", "checking cache dir /a\nurl 0 http://u:p@h/buildid/ab/debuginfo\nurl 1 refused\n"
                       "url 0 The requested URL returned error: 403\nserver response Timeout\n"]])


def save_rings() -> None:
    def record(kind: int, payload: bytes = b"", tick: bytes = b"", pid: int = 2) -> bytes:
        return struct.pack("<Q4IBB2xI", 1 << 62, pid, 2, 0, 1, kind, 0, len(tick)) + payload + tick

    frames = struct.pack("<2Q", 0x1010, 1 << 56 | 0x1020)
    tick = struct.pack("<IBB2x6Q", 1, 1, 1, 1, 2, 3, 4, 0x5000, 8) + bytes(8)
    code = record(2, struct.pack("<5Q64s", 0x1000, 0x2000, 0, 7, 2, b"ab") + b"/a")
    common = [record(3, b"a"), code, record(4, b"b"), record(6, b"/b", pid=3), record(7), record(5)]
    save("rings", "samples", b"\0\0", b"", record(0, frames, tick), record(10, bytes(16) + frames), *common)
    save("rings", "copy", b"\0\0", b"", record(1, struct.pack("<Q", 8) * 64, tick, pid=1))

    programs = [record(8, struct.pack("<II", number, 0), pid=number) for number in (1, 2, 3)]
    stacks = [record(9, struct.pack("<QII", key, number, key == 5) + frames) for key in (3, 5) for number in (2, 3)]
    # Each is a program, a HeapCall, an address, a size and a stack.
    blocks = [(2, 2, 16, 8, 3), (2, 2, 32, 8, 3), (2, 4, 16, 0, 0), (2, 5, 0, 0, 0), (2, 1, 0, 3, 0), (2, 0, 0, 0, 0),
              (3, 3, 16, 0, 0), (3, 2, 32, 8, 3)]
    mappings = [(2, 6, 64, 64, 5), (2, 7, 128, 64, 0), (2, 9, 96, 64, 5), (2, 10, 64, 8, 0), (2, 11, 72, 8, 0),
                (2, 13, 0, 0, 0), (2, 11, 80, 8, 0), (2, 12, 256, 16, 5), (2, 1, 0, 3, 0), (3, 8, 64, 16, 0)]
    wild = [(2, 2, 16, 2**64 - 16, 3), (2, 6, 2**64 - 64, 128, 5), (2, 6, 64, 2**56, 5), (2, 1, 0, 2**32 + 2, 0)]
    for name, calls in (("blocks", blocks), ("mappings", mappings), ("wild", wild + blocks)):
        lanes = b"".join(struct.pack("<4QII", sequence, address, size, stack, program, call << 24 | program)
                         for sequence, (program, call, address, size, stack) in enumerate(calls))
        for kind in (1, 2):
            save("rings", f"{name}-{kind}", bytes([kind, 0]), lanes, *programs, *stacks)


def save_released_recordings() -> None:
    for path in (SOURCE.parents[1] / "tests/store/released").glob("*.db"):
        save("recording", path.name, path.read_bytes())


def save_core(name: str, machine: int) -> None:
    """Two threads in generated code, which on x86-64 wait for each other's priority-inheriting mutexes."""
    def note(kind: int, contents: bytes) -> bytes:
        return struct.pack("<3I8s", 5, len(contents), kind, b"CORE") + contents + bytes(-len(contents) % 4)

    def thread(tid: int, mutex: int) -> bytes:
        registers = dict.fromkeys((2, 4, 8, 19, 29, 31), data + 64) | dict.fromkeys((0, 16, 32), code)
        registers |= {10: -512, 13: 134, 14: mutex, 15: 202}
        return note(1, struct.pack("<12xH18xI76x34q", 11, tid, *(registers.get(i, 0) for i in range(34))))

    code, data, library = 0x10000, 0x20000, 0x30000
    notes = (thread(1, data + 32) + note(3, struct.pack("<24xI12x16s80s", 1, b"a", b"a b"))
             + note(0x53494749, struct.pack("<4IQ", 11, 0, 1, 0, 8)) + note(6, struct.pack("<2Q", 33, 0x40000))
             + note(0x46494c45, struct.pack("<5Q", 1, 4096, library, library + 4096, 0) + b"/no/library\0")
             + thread(2, data))
    words = b"".join(struct.pack("<5I12x", tid, 1, tid, 1, 32) for tid in (1, 2))
    words += struct.pack("<4Q", data + 80, code + 5, 0, library + 8)
    image = struct.pack("<4s3B9xHHI3QI6H", b"\x7fELF", 2, 1, 1, 4, machine, 1, 0, 64, 0, 0, 64, 56, 5, 0, 0, 0)
    header = image[:16] + b"\3" + image[17:56] + b"\1" + image[57:] + struct.pack("<2I6Q", 1, 5, 0, 0, 0, 4096, 4096, 0)
    parts = ((4, 0, 0, notes), (1, 5, code, bytes.fromhex("e8000000005dc3")), (1, 6, data, words),
             (1, 5, library, header.ljust(4096, b"\0")), (1, 5, 0x40000, header))
    offset = 64 + 56 * len(parts)
    for kind, flags, address, contents in parts:
        image += struct.pack("<2I6Q", kind, flags, offset, address, 0, len(contents), len(contents), 0)
        offset += len(contents)
    image += b"".join(part[3] for part in parts)
    save("core", name, image)
    save("core", f"{name}.zst", subprocess.check_output(["zstd", "-c"], input=image))


with tempfile.TemporaryDirectory() as folder:
    save_libraries(pathlib.Path(folder))
    save_dwarf(pathlib.Path(folder))
    save_recordings(pathlib.Path(folder))
save_go()
save_python()
save("hotspot", "made", *hotspot_seed.make_parts())
save_registries()
save_v8()
save_generated_code()
save_rows()
save_crash_reports()
save_times()
save_otlp_responses()
save_kernel_texts()
save_short_texts()
save_rings()
save_released_recordings()
for machine_name, machine_number in MACHINES.items():
    save_core(machine_name, machine_number)
save("collector", "random", random.Random(1).randbytes(4000))
