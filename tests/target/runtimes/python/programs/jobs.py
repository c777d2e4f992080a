"""Does the job that its argument names. The tests find its lines by their comments."""

import ctypes
import importlib
import mmap
import os
import sys
import threading
import time


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(20000))  # the hot line


def compute():
    burn(0.3)


def hoard():
    ctypes.PyDLL(None).malloc(8 << 20)


def hoard_less():
    ctypes.PyDLL(None).malloc(1 << 20)


def allocate():
    hoard_less()  # under the same native frames
    hoard()
    hoard()
    ctypes.CDLL(None).malloc(4 << 20)  # without the interpreter's lock


def nap():
    time.sleep(0.3)


def doze():
    for _ in range(1000):
        time.sleep(0.0001)


def wait():
    burn(0.1)
    nap()
    doze()


def touch(memory):
    for offset in range(0, len(memory), 4096):
        memory[offset] = 1


def fault():
    burn(0.1)
    memory = mmap.mmap(-1, 16 << 20)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    touch(memory)


def ask():
    os.getppid()


def call():
    time.sleep(0.5)
    for _ in range(5):
        ask()


def in_other_interpreter():
    module = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    module.run_string(module.create(), """import time
def guest():
    end = time.process_time() + 0.6
    while time.process_time() < end:
        for _ in range(10000): sum(range(5))
guest()""")


def read_input(_):
    os.read(0, 1)


def wait_for_lock(lock):
    lock.acquire()


def stay_busy(started):
    started.set()
    burn(1000)


def hang():
    lock = threading.Lock()
    lock.acquire()
    started = threading.Event()
    threading.Thread(target=wait_for_lock, args=[lock], daemon=True).start()
    threading.Thread(target=stay_busy, args=[started], daemon=True).start()
    started.wait()
    print("ready", flush=True)
    sorted([0], key=read_input)


time.sleep(0.2)  # for a recorder on a busy machine to find the interpreter
globals()[sys.argv[1]]()
