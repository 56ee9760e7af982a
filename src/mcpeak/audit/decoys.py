"""Decoy credentials for a server that we start. They are fixed, and open nothing."""

from __future__ import annotations

from collections.abc import Mapping
from zlib import crc32

from mcpeak.masking import is_secret_name
from mcpeak.probing.variables import with_variables
from mcpeak.wire.target import Target

MARK = "Dcy7Qk2mXv9Lp4Zt"

# No server reads these by name, so they change nothing and still show in a dump.
_UNREAD = {"MCPEAK_DECOY_API_KEY": ""}
_WELL_KNOWN = {
    "GITHUB_TOKEN": "ghp_",
    "GH_TOKEN": "ghp_",
    "GITLAB_TOKEN": "glpat-",
    "NPM_TOKEN": "npm_",
    "OPENAI_API_KEY": "sk-",
    "ANTHROPIC_API_KEY": "sk-ant-",
    "GOOGLE_API_KEY": "AIza",
    "SLACK_BOT_TOKEN": "xoxb-",
    "SLACK_TOKEN": "xoxb-",
    "STRIPE_SECRET_KEY": "sk_test_",
    "HF_TOKEN": "hf_",
    "AWS_SECRET_ACCESS_KEY": "",
    "AZURE_CLIENT_SECRET": "",
    **dict.fromkeys(("API_KEY", "API_TOKEN", "SECRET_KEY", "DB_PASSWORD", "DATABASE_PASSWORD"), ""),
}
_SHORTEST_SECRET = 10


def with_decoys(target: Target, *, well_known: bool = False) -> Target:
    """Apply it before the first launch; a second time changes nothing.

    A server may act on a `well_known` name, such as GITHUB_TOKEN, so only `audit` adds those.
    """
    prefixes = _UNREAD | (_WELL_KNOWN if well_known else {})
    decoys = {name: f"{start}{MARK}{crc32(name.encode()):020d}" for name, start in prefixes.items()}
    return with_variables(target, decoys)


def decoys_in(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if MARK in value}


def forwarded_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """The user's own. A short value turns up by chance, and a path only says where one is."""
    return {
        name: secret
        for name, value in variables.items()
        if is_secret_name(name)
        and len(secret := value.rpartition(" ")[2]) >= _SHORTEST_SECRET
        and MARK not in secret
        and not secret.startswith(("/", "./", "~"))
    }
