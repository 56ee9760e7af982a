"""The program that builds a sandbox's file system, and holds it until its stdin closes.

    python -I -S keeper.py FOLDER < MARSHALLED_LAYOUT

It mounts, in a namespace of its own, `FOLDER/root`: overlays whose changes all go to one tmpfs of
limited size, `FOLDER/upper`. Every process of a run gets that same root. It answers with the
path of each overlay, in the order of their folders in `upper`, or with what went wrong.
"""

import contextlib
import ctypes
import marshal
import os
import stat
import struct
import sys

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, READ_ONLY = 442, -100, 0x8000, 1

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, subject: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), subject)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    checked(libc.mount(*names, ctypes.c_ulong(flags), options.encode()), source)


def unshare() -> None:
    user, group = os.geteuid(), os.getegid()
    checked(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS), "a user namespace")
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    mount("none", "/", flags=MS_REC | MS_PRIVATE)


def make_tmpfs(path: str, options: str) -> None:
    os.makedirs(path, exist_ok=True)
    mount("tmpfs", path, "tmpfs", options=options)


def plant(path: str, content: bytes = b"", mode: int = 0o644) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(content)
    os.chmod(path, mode)


def copy(source: str, target: str) -> None:
    plant(target)
    with open(source, "rb") as original, open(target, "wb") as duplicate:
        while os.sendfile(duplicate.fileno(), original.fileno(), None, 1 << 30):
            pass
        status = os.fstat(original.fileno())
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def overlay(lower: str, target: str, layer: str) -> None:
    os.makedirs(f"{layer}/files", exist_ok=True)
    os.makedirs(f"{layer}/work", exist_ok=True)
    os.chmod(f"{layer}/files", stat.S_IMODE(os.stat(lower).st_mode) | stat.S_IRWXU)
    # A descriptor's name needs no escaping, whatever the folder is called.
    held = os.open(lower, os.O_PATH)
    options = f"lowerdir=/proc/self/fd/{held},upperdir={layer}/files,workdir={layer}/work,userxattr"
    try:
        mount("overlay", target, "overlay", options=options)
    finally:
        os.close(held)


def can_overlay(folder: str) -> bool:
    try:
        overlay(folder, "root", "upper/trial")
    except OSError:
        return False
    checked(libc.umount(b"root"), folder)
    return True


def lay_out(path: str, mounts: dict[str, bool]) -> None:
    """Copy a file, or note a folder to overlay. One with mounts inside goes entry by entry."""
    target = f"base{path}"
    if os.path.islink(path):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.symlink(os.readlink(path), target)
    elif os.path.isfile(path):
        copy(path, target)
    elif os.path.isdir(path):
        os.makedirs(target, exist_ok=True)
        if can_overlay(path):
            mounts[path] = True
            return
        for entry in os.scandir(path):
            with contextlib.suppress(PermissionError, FileExistsError):
                lay_out(entry.path, mounts)


def show_read_only(path: str) -> None:
    mount(path, f"root{path}", flags=MS_BIND | MS_REC)
    change = struct.pack("4Q", READ_ONLY, 0, 0, 0)
    where = (AT_FDCWD, os.fsencode(f"root{path}"), AT_RECURSIVE)
    checked(libc.syscall(MOUNT_SETATTR, *where, change, ctypes.c_size_t(len(change))), path)


def build(
    *,
    folders: list[str],
    links: dict[str, str],
    planted: dict[str, tuple[bytes, int]],
    copied: list[str],
    read_only: list[str],
    sizes: dict[str, str],
) -> list[str]:
    for name, options in sizes.items():
        make_tmpfs(name, options)
    os.mkdir("root")
    os.mkdir("upper/shm")
    mounts = dict.fromkeys(read_only, False)
    for path in (*folders, *filter(os.path.isdir, read_only)):
        os.makedirs(f"base{path}", exist_ok=True)
    for path in filter(os.path.isfile, read_only):
        plant(f"base{path}")
    for path, (content, mode) in planted.items():
        plant(f"base{path}", content, mode)
    for path in copied:
        with contextlib.suppress(PermissionError):
            lay_out(path, mounts)
    for path, target in links.items():
        os.makedirs(os.path.dirname(f"base{path}"), exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.symlink(target, f"base{path}")
    overlay("base", "root", "upper/0")
    layers = [""]
    for path in sorted(mounts):
        if mounts[path]:
            overlay(path, f"root{path}", f"upper/{len(layers)}")
            layers.append(path)
        else:
            show_read_only(path)
    return layers


def main() -> None:
    layout = marshal.load(sys.stdin.buffer)
    answer: list[str] | str
    try:
        unshare()
        make_tmpfs(sys.argv[1], "mode=700")
        os.chdir(sys.argv[1])
        answer = build(**layout)
    except OSError as error:
        answer = f"{str(error.filename or 'a copy').removeprefix('base')}: {error.strerror}"
    os.write(1, marshal.dumps(answer))
    os.close(1)
    sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
