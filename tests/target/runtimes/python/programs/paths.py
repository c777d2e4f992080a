"""Runs many call paths in quick turns, and prints each as Python itself sees it.

Usage: paths.py SECONDS, of CPU time; with 0 it prints "ready" and runs until it is killed.
Only this file's functions are printed. An outer function calls only its own inner one, so a stack that mixes two
moments is no planted path.
"""

import asyncio
import ctypes
import gc
import itertools
import os
import sys
import threading
import time

seen = set()
libc = ctypes.CDLL(None)
COMPARISON = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)


def log_path():
    names = []
    frame = sys._getframe()
    while frame:
        code = frame.f_code
        if code.co_filename in (__file__, "<made>") and code.co_name != "<module>":
            names.append(getattr(code, "co_qualname", code.co_name))
        frame = frame.f_back
    path = ";".join(reversed(names))
    if path not in seen:
        seen.add(path)
        os.write(1, (path + "\n").encode())


def spin():
    total = 0
    for number in range(1500):
        total += number * number
    return total


def leaf():
    log_path()
    return spin()


def outer_plain():
    inner_plain()


def inner_plain():
    leaf()


def outer_sorted():
    sorted([1, 2], key=inner_sorted)


def inner_sorted(_):
    return leaf()


def outer_generator():
    sum(middle_generator())
    for _ in middle_generator():
        pass


def middle_generator():
    yield from inner_generator()


def inner_generator():
    yield leaf()
    yield leaf()


def outer_coroutine(loop):
    loop.run_until_complete(middle_coroutine())


async def middle_coroutine():
    await inner_coroutine()


async def inner_coroutine():
    leaf()
    await asyncio.sleep(0)
    leaf()


def outer_callback():
    libc.qsort((ctypes.c_int * 2)(), 2, 4, callback)


def inner_callback(_first, _second):
    leaf()
    return 0


callback = COMPARISON(inner_callback)


class Größe:
    def construct(self):
        leaf()

    def 合計(self):
        leaf()

    def destroy(self):
        leaf()

    # Before 3.11 a name has no class, and the standard library has these too.
    __init__ = construct
    __del__ = destroy


def outer_object():
    Größe().合計()


def outer_raise():
    try:
        inner_raise(5)
    except ValueError:
        leaf()


def inner_raise(depth):
    if depth == 0:
        raise ValueError(leaf())
    inner_raise(depth - 1)


def outer_deep(depth):
    return outer_deep(depth - 1) if depth else leaf()


def inner_thrown():
    try:
        yield
    finally:
        leaf()


def middle_thrown():
    yield from inner_thrown()


def outer_thrown():
    generator = middle_thrown()
    next(generator)
    try:
        generator.throw(KeyError)
    except KeyError:
        pass


# Each pair is freed at once, and the next gets its addresses. The methods differ only in their classes.
def outer_made(number):
    names = {"leaf": leaf}
    source = f"def a{number}(): B{number}.act()\nclass B{number}:\n  def act(): leaf()\na{number}()"
    exec(compile(source, "<made>", "exec"), names)
    names.clear()


def rounds(seconds, first):
    loop = asyncio.new_event_loop()
    for number in itertools.count(first):
        outer_plain()
        outer_sorted()
        outer_generator()
        outer_coroutine(loop)
        outer_callback()
        outer_object()
        outer_raise()
        if sys.version_info[:2] != (3, 9):  # whose own chain loses the callers there
            outer_thrown()
        outer_made(number)
        if number % 8 == 0:
            outer_deep(150)
            gc.collect(0)
        if 0 < seconds < time.process_time():
            return loop.close()


def in_thread(seconds):
    rounds(seconds, 10**6)


def in_child(seconds):
    rounds(seconds, 2 * 10**6)
    os._exit(0)


def planted(seconds):
    # A busy machine may take this long to find the interpreter. Threads with this name are judged.
    time.sleep(0.3)
    libc.prctl(15, b"judged")
    if seconds == 0:
        print("ready", flush=True)
        rounds(0, 0)
    if os.fork() == 0:
        in_child(seconds / 4)
    thread = threading.Thread(target=in_thread, args=[seconds], name="judged")
    thread.start()
    rounds(seconds, 0)
    thread.join()
    os.wait()


planted(float(sys.argv[1]))
