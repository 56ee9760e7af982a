"""Reading and writing whole files, without pathlib: it takes longer to import than this to run."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import stat

from mcpeak import limits
from mcpeak.errors import FileError

PathLike = str | os.PathLike[str]


class Unreadable(FileError):
    pass


class NotText(FileError):
    pass


class Unwritable(FileError):
    def __init__(self, path: PathLike, error: OSError) -> None:
        super().__init__(f"Cannot write {os.fspath(path)}: {error.strerror}.")


def os_error(number: int, path: str | None = None) -> OSError:
    """The error that the system would give, for a failure that we see coming."""
    return OSError(number, os.strerror(number), path)


def read_bytes(path: PathLike) -> bytes:
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            known_small = stat.S_ISREG(status.st_mode) and status.st_size <= limits.FILE_BYTES
            data = file.read() if known_small else file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"Cannot read {os.fspath(path)}: {error.strerror}.") from error
    except ValueError as error:
        raise Unreadable(f"No file can be called {os.fspath(path)!r}.") from error
    if len(data) > limits.FILE_BYTES:
        limit = limits.FILE_BYTES // limits.MIB
        raise Unreadable(f"{os.fspath(path)} is larger than the limit of {limit} MiB.")
    return data


def read_text(path: PathLike) -> str:
    return text_of(read_bytes(path), path)


def text_of(data: bytes, path: PathLike) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"{os.fspath(path)}:{line}: the file is not UTF-8."
        raise NotText(message, hint="Save it as UTF-8.") from error


def write_file(
    path: PathLike, data: bytes | str, *, overwrite: bool = True, private: bool = False
) -> None:
    """All or nothing: a failure or an interruption leaves the old file as it was."""
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    if not overwrite:
        refuse_to_overwrite(path)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe, such as /dev/stdout, must not be replaced.
            with open(path, "wb") as stream:
                stream.write(content)
        else:
            _replace(os.path.realpath(path), content, private)
    except OSError as error:
        raise Unwritable(path, error) from error


def require_writable(path: PathLike) -> None:
    """For the start of work whose result would be lost if its file could not be written."""
    real = os.path.realpath(path)
    folder = _nearest_existing(os.path.dirname(real))
    if os.path.isdir(real):
        number = errno.EISDIR
    elif not os.path.isdir(folder):
        number = errno.ENOTDIR
    elif os.access(folder, os.W_OK) or (os.path.exists(path) and not os.path.isfile(path)):
        return
    else:
        number = errno.EACCES
    raise Unwritable(path, os_error(number))


def _nearest_existing(path: str) -> str:
    return path if os.path.exists(path) else _nearest_existing(os.path.dirname(path))


def refuse_to_overwrite(path: PathLike, hint: str = "Add --force to replace it.") -> None:
    if os.path.lexists(path):
        raise FileError(f"{os.fspath(path)} already exists.", hint=hint)


def _replace(path: str, content: bytes, private: bool) -> None:
    folder, name = os.path.split(path)
    if not os.path.exists(folder):
        os.makedirs(folder, mode=0o700 if private else 0o777, exist_ok=True)
    draft = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.tmp")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda file, flags: os.open(file, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(path) and not private:
            os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(draft)
