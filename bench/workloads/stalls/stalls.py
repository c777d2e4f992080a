"""Spins under 20 frames for a second, and prints the % of its time that it was kept from running. See loads.c."""

import time


def share_stalled(duration_ns: int) -> float:
    start = last = time.monotonic_ns()
    stalled = elsewhere = 0
    while last - start < duration_ns:
        now = time.monotonic_ns()
        if now - last > 5_000_000:
            elsewhere += now - last
        elif now - last > 1000:
            stalled += now - last
        last = now
    return 100 * stalled / (last - start - elsewhere)


def descend(depth: int, duration_ns: int) -> float:
    return descend(depth - 1, duration_ns) if depth else share_stalled(duration_ns)


descend(20, 300_000_000)
print(f"{descend(20, 1_000_000_000):.3f}")
