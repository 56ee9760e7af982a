"""The commands that fetch a package and run it, such as `npx`, `uvx` and `docker run`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Registry = Literal["npm", "pypi", "image"]

_LAUNCHERS: dict[str, Registry] = {
    **dict.fromkeys(("npx", "bunx", "pnpx", "pnpm dlx", "yarn dlx", "npm exec", "bun x"), "npm"),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), "pypi"),
    **dict.fromkeys(("docker run", "podman run"), "image"),
}
_NAMING_FLAGS = {"npm": ("-p", "--package"), "pypi": ("--from", "--spec"), "image": ()}
# Any other flag takes the next word unless that is a flag too, which is how npx reads them.
_SWITCHES = (
    r"-[itdyqvnUP]{2,4}|--|--no(?:-[\w-]+(?<!-package))?|--(?:yes|quiet|silent|verbose|offline"
    r"|prefer-\w+|ignore-\w+|legacy-peer-deps|force|bun|isolated|refresh|upgrade|reinstall"
    r"|native-tls|system-certs|managed-python|compile-bytecode|lfs|system-site-packages"
    r"|rm|init|interactive|tty|detach|privileged|read-only|publish-all)"
)
_SHORT_SWITCHES = {"npm": "yqsd", "pypi": "qvnU", "image": "itdqP"}


class Launcher(Struct, frozen=True):
    """The words before `end` are the launcher's own, and any that wrap it.

    `packages` are those that its `flags` name or, where `by_flag` is false, the word at `end`.
    """

    name: str
    registry: Registry
    flags: tuple[str, ...]
    end: int
    packages: tuple[str, ...]
    by_flag: bool


def program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return name.removesuffix(".exe").removesuffix(".cmd")


def launcher_in(words: Sequence[str]) -> Launcher | None:
    """The first one, also behind `env` and its like."""
    for at, word in enumerate(words):
        for length in (1, 2, 3):
            name = " ".join([program_name(word), *words[at + 1 : at + length]])
            if name in _LAUNCHERS:
                return _read(name, words, at + length)
    return None


def _read(name: str, words: Sequence[str], at: int) -> Launcher:
    registry, flags, named = _LAUNCHERS[name], [], []
    switch = f"{_SWITCHES}|-[{_SHORT_SWITCHES[registry]}]"
    while at < len(words) and words[at].startswith("-"):
        flag, assigned, value = words[at].partition("=")
        at += 1
        has_word = at < len(words) and not words[at].startswith("-")
        if has_word and not assigned and not re.fullmatch(switch, flag):
            value, at = words[at], at + 1
        flags.append(flag)
        if value and flag in _NAMING_FLAGS[registry]:
            named.append(value)
    packages = tuple(named or words[at : at + 1])
    return Launcher(name, registry, tuple(flags), at, packages, by_flag=bool(named))
