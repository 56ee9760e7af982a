"""What a launch fetches as it starts, and whether that is always the same code."""

from __future__ import annotations

import re
from collections.abc import Sequence

_COMMIT = r".*[@#][0-9a-f]{7,64}(?:#.*)?"
_NPM = rf"@?[^@]+@v?\d+\.\d+\.\d+\S*|{_COMMIT}"
_PYPI = rf"[^=@]+(?:===?|@)v?\d[\w.+!-]*|{_COMMIT}"
_IMAGE = r".*@sha256:\w+|.*:(?!latest$|main$|stable$)[\w.-]+"
# The words that start a fetch, and the form of a pinned package.
_RUNNERS = {
    **dict.fromkeys(("npx", "bunx", "pnpx", "pnpm dlx", "yarn dlx", "npm exec", "bun x"), _NPM),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), _PYPI),
    **dict.fromkeys(("docker run", "podman run"), _IMAGE),
}
_NAMING_FLAGS = {_NPM: ("-p", "--package"), _PYPI: ("--from", "--spec"), _IMAGE: ()}
# Any other flag, unless it holds its value after "=", takes the next word.
_SWITCHES = re.compile(
    r"-[itdyqvn]{2,4}|-[itdyqn]|--|--(?:yes|quiet|silent|rm|init|interactive|tty|detach|privileged"
    r"|read-only|isolated|refresh|verbose|bun|native-tls|prefer-\w+|ignore-\w+|no-[\w-]+)"
)
_LOCAL_ONLY = ("--no", "--no-install", "--offline")


def program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return name.removesuffix(".exe").removesuffix(".cmd")


def unpinned(words: Sequence[str]) -> str:
    """The package or image that is fetched without a version, if there is one."""
    for at, word in enumerate(words):
        for length in (1, 2, 3):
            runner = " ".join([program_name(word), *words[at + 1 : at + length]])
            if pinned := _RUNNERS.get(runner):
                package = _package(words[at + length :], _NAMING_FLAGS[pinned])
                # tsx and its like run a local script, and come from the project's own lock file.
                local = package.startswith((".", "/", "file:")) or package in ("tsx", "ts-node")
                return "" if local or re.fullmatch(pinned, package[:400]) else package
    return ""


def _package(words: Sequence[str], naming_flags: Sequence[str]) -> str:
    rest = iter(words)
    for word in rest:
        flag, assigned, value = word.partition("=")
        if word in _LOCAL_ONLY:
            break
        if not word.startswith("-"):
            return word
        if flag in naming_flags:
            return value if assigned else next(rest, "")
        if not assigned and not _SWITCHES.fullmatch(word):
            next(rest, "")
    return ""
