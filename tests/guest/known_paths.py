"""The call paths of known_paths.c, and the checks of a guest's results against them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

# "*" is one or more frames outside the program, in libc, the loader, a PLT, the vDSO or the kernel. Which those are
# depends on the version of each.
MAIN = "_start * main"
SCENES = (
    f"{MAIN} play tiny_calls first second",
    f"{MAIN} play through_plt library_function",
    f"{MAIN} play signalled interrupted_leaf * handler leaf",
    f"{MAIN} play called_back * compare leaf",
    f"{MAIN} play scalable_frame use_vector leaf",
    "* thread_main play tiny_calls first second",
)
ASLEEP = f"{MAIN} play scalable_frame use_vector"
CALLS = (
    *SCENES,
    f"{MAIN} play tiny_calls first second third",
    f"{MAIN} play keep_going",
    "* thread_main play tiny_calls first second third",
    "* thread_main play keep_going",
)
OWN_FUNCTIONS = {name for call in CALLS for name in call.split()} - {"*"}

# What is left once the frames beyond the program's innermost are dropped. Before _start and at a thread's two ends,
# that is nothing.
PATHS = {" ".join(call.split()[:depth]) for call in CALLS for depth in range(len(call.split()) + 1)}
GAP = "?"


def path_of(frames: list[str], own: set[str] = OWN_FUNCTIONS) -> str:
    names: list[str] = []
    for frame in frames:
        is_gap = frame == "[missing caller]" or frame.startswith("[incomplete")
        name = GAP if is_gap else frame if frame in own else "*"
        if name != "*" or names[-1:] != ["*"]:
            names.append(name)
    return " ".join(names).removesuffix("*").strip()


def is_honest(path: str) -> bool:
    """Whether it is a known path with some frames left out, and says where."""
    pattern = re.escape(path).replace(re.escape(GAP), ".*").replace(r"\ .*", ".*").replace(r".*\ ", ".*")
    return any(re.fullmatch(pattern, known) for known in PATHS)


def read_folded(text: str, program: str | None = None, own: set[str] = OWN_FUNCTIONS) -> Counter[str]:
    """The samples on each path, of one program or of all. Time that was not sampled has no path."""
    paths: Counter[str] = Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        thread, *frames = stack.split(";")
        if program in (None, thread) and "[unsampled]" not in frames:
            paths[path_of(frames, own)] += int(count)
    return paths


def judge_profile(name: str, paths: Counter[str], wanted: Sequence[str], least_each: int, least_exact: float) -> bool:
    total = sum(paths.values())
    exact = sum(count for path, count in paths.items() if path in PATHS)
    wrong = Counter({path: count for path, count in paths.items() if not is_honest(path)})
    print(f"{name:22} {total:5} samples: {exact / max(total, 1):7.2%} exact, "
          f"{total - exact - wrong.total()} marked as lacking frames, {wrong.total()} wrong")
    for path, count in wrong.most_common(5):
        print(f"  wrong {count} times: {path}")
    unseen = [scene for scene in wanted
              if sum(count for path, count in paths.items() if path.endswith(scene)) < least_each]
    for scene in unseen:
        print(f"  too few samples of: {scene}")
    return not wrong and not unseen and exact >= least_exact * total


def judge_stack(name: str, listing: str) -> bool:
    path = path_of(re.findall(r"(?m)^  (?:#\d+ +)?(\S+)", listing)[::-1])
    print(f"{name:22} {path}")
    return path == ASLEEP


def has_succeeded(results: Path, name: str) -> bool:
    if not (results / f"{name}.status").exists():
        print(f"{name:22} left no result")
        return False
    if (status := int((results / f"{name}.status").read_text())) != 0:
        output = "".join((results / f"{name}.{kind}").read_text() for kind in ("out", "log"))
        print(f"{name:22} ended with status {status}\n{output}")
    return status == 0


def conclude(failed: list[str], results: Path) -> int:
    print(f"Failed: {' '.join(failed)}; the files are in {results}" if failed else "All passed")
    return 1 if failed else 0
