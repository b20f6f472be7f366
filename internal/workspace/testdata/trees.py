"""Run inside a sandbox. "list" prints the workspace; "SEED" changes it at random first."""

import hashlib
import os
import random
import stat
import sys
from collections.abc import Iterator

NAMES = [b"a", b"b", b"c", b"with space", b"new\nline", b"-rf", b".dot", "é文".encode(), b"\xff\xfe", b"x" * 200]
TARGETS = [b"a", b"../b", b"/etc/passwd", b"/", b"nowhere", b"\xff", b"."]
MODES = [0o644, 0o600, 0o755, 0o700, 0o555, 0o444, 0o000, 0o777]


def unlock(folder: bytes, modes: dict[bytes, int], inodes: dict[int, int]) -> None:
    """Gives the owner access to everything, and notes the modes as they were."""
    for name in sorted(os.listdir(folder)):
        path = folder + b"/" + name
        info = os.lstat(path)
        mode = inodes.setdefault(info.st_ino, info.st_mode)
        modes[path] = mode
        if not stat.S_ISLNK(mode) and mode & 0o700 not in (0o700, 0o600 if stat.S_ISREG(mode) else 0o700):
            os.chmod(path, 0o700)
        if stat.S_ISDIR(mode):
            unlock(path, modes, inodes)


def lock(modes: dict[bytes, int]) -> None:
    for path in sorted(modes, reverse=True):
        if not stat.S_ISLNK(modes[path]) and os.lstat(path).st_mode != modes[path]:
            os.chmod(path, stat.S_IMODE(modes[path]))


def remove(path: bytes, modes: dict[bytes, int]) -> None:
    for below in sorted(modes, reverse=True):
        if below == path or below.startswith(path + b"/"):
            (os.rmdir if stat.S_ISDIR(modes.pop(below)) else os.unlink)(below)


def change(rng: random.Random, modes: dict[bytes, int]) -> None:
    folders = [b"."] + sorted(path for path in modes if stat.S_ISDIR(modes[path]) and len(path) < 1000)
    path = rng.choice(folders) + b"/" + rng.choice(NAMES)
    action = rng.choice(["file", "file", "file", "folder", "folder", "link", "remove", "mode", "twin", "twin", "holes", "edit"])
    files = sorted(other for other in modes if stat.S_ISREG(modes[other]) and not (other + b"/").startswith(path + b"/"))
    if action == "mode":
        if path in modes and not stat.S_ISLNK(modes[path]):
            mode = stat.S_IFMT(modes[path]) | rng.choice(MODES)
            modes.update({other: mode for other in modes if os.lstat(other).st_ino == os.lstat(path).st_ino})
        return
    if action == "edit":
        if files:
            with open(rng.choice(files), "r+b") as edited:
                edited.seek(rng.randrange(100_000))
                edited.write(rng.randbytes(9))
        return
    remove(path, modes)
    if action == "file":
        with open(path, "wb") as file:
            file.write(rng.choice([b"", b"same", rng.randbytes(4), rng.randbytes(70_000), rng.randbytes(600_000)]))
        modes[path] = stat.S_IFREG | rng.choice(MODES)
    elif action == "holes":
        with open(path, "wb") as file:
            file.seek(rng.choice([0, 5000, 1_000_000]))
            file.write(b"between holes")
            file.truncate(rng.choice([8192, 200_000, 1_500_000]))
        modes[path] = stat.S_IFREG | rng.choice(MODES)
    elif action == "twin" and files:
        original = rng.choice(files)
        os.link(original, path)
        modes[path] = modes[original]
    elif action == "folder":
        os.mkdir(path)
        modes[path] = stat.S_IFDIR | rng.choice(MODES)
    elif action == "link":
        os.symlink(rng.choice(TARGETS), path)
        modes[path] = os.lstat(path).st_mode


def describe(modes: dict[bytes, int]) -> Iterator[str]:
    first_names: dict[int, bytes] = {}
    for path, mode in sorted(modes.items()):
        detail = ""
        if stat.S_ISLNK(mode):
            detail = repr(os.readlink(path))
        elif stat.S_ISREG(mode):
            with open(path, "rb") as file:
                data, info = file.read(), os.fstat(file.fileno())
            pages = sum(data[at : at + 4096].count(0) < len(data[at : at + 4096]) for at in range(0, len(data), 4096))
            compact = info.st_blocks <= 8 * pages + 64
            detail = f"{hashlib.sha256(data).hexdigest()[:16]} {first_names.setdefault(info.st_ino, path)!r} {compact}"
        yield f"{path!r} {mode:o} {detail}"


def main() -> None:
    modes: dict[bytes, int] = {}
    unlock(b".", modes, {})
    if sys.argv[1] != "list":
        rng = random.Random(int(sys.argv[1]))
        for _ in range(rng.choice([1, 2, 10, 40])):
            change(rng, modes)
    print("\n".join(describe(modes)))
    lock(modes)


main()
