"""Take secrets out of text before it is stored or shown to a model."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

SHORTEST = 8
"""Shorter values are not masked: they are more likely ordinary words or numbers."""

_SECRET_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(?:_|\d*$)"
    r"|(?:^|_)(?:PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN)$",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|URL|NAME|TYPE|LIMIT|ENV)$|^GIT_CONFIG_KEY", re.IGNORECASE
)
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S+))""", re.MULTILINE
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")

# Each pattern starts with a literal, which `re` finds many times faster than alternatives.
# A key may follow an escaped newline, but not a letter: "task-..." holds no `sk-` key.
_START = r"(?:(?<![A-Za-z0-9]{0})|(?<=\\[nt]{0}))"
_SHAPES = (
    ("sk-", r"[\w-]{20,}"),
    ("sk_live_", r"\w{20,}"),
    ("gsk_", r"\w{40,}"),
    ("xai-", r"\w{40,}"),
    ("hf_", r"[A-Za-z0-9]{30,}"),
    ("gh", r"[pousr]_\w{36,}"),
    ("github_pat_", r"\w{40,}"),
    ("glpat-", r"[\w-]{20,}"),
    ("npm_", r"[A-Za-z0-9]{36,}"),
    ("xox", r"[abeprs]-[\w-]{20,}"),
    ("AIza", r"[\w-]{35}"),
    ("AKIA", r"[A-Z0-9]{16}"),
    ("ASIA", r"[A-Z0-9]{16}"),
    ("eyJ", r"(?<!-eyJ)(?<!_eyJ)[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}"),
    ("Bearer ", r"[\w.~+/=-]{20,}"),
    ("-----BEGIN ", r"[A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*(?:-----END [A-Z ]{0,40}-----)?"),
)


class Secrets:
    """Knows the values of secret-looking variables in `env` and `files`, and the shapes of keys."""

    def __init__(self, env: Mapping[str, str], files: Iterable[Path] = ()) -> None:
        """Only the `files` with `.env` in their name are read."""
        pairs = [*env.items(), *(pair for file in files for pair in assignments(file))]
        names = {
            os.fsencode(form): f"[masked {name}]".encode(errors="replace")
            for name, value in pairs
            for secret in _secrets_in(name, value.strip())
            for form in (secret, json.dumps(secret)[1:-1])
            if len(secret) >= SHORTEST
        }
        self._values = sorted(names.items(), key=lambda item: -len(item[0]))
        self._shapes = [
            re.compile(f"{start}{_START.format(start)}{rest}".encode()) for start, rest in _SHAPES
        ]

    def mask(self, text: str) -> str:
        return self.mask_bytes(text.encode(errors="replace")).decode(errors="replace")

    def mask_bytes(self, data: bytes) -> bytes:
        for value, label in self._values:
            data = data.replace(value, label)
        for shape in self._shapes:
            data = shape.sub(b"[masked]", data)
        return data


def _secrets_in(name: str, value: str) -> list[str]:
    if _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name):
        return [value]
    return _URL_PASSWORD.findall(value)


def assignments(file: Path) -> list[tuple[str, str]]:
    """The variables in a file with `.env` in its name. Any other path has none."""
    if ".env" not in file.name or not file.is_file():
        return []
    found = _ASSIGNMENT.findall(file.read_text(errors="replace"))
    return [(name, "".join(values)) for name, *values in found]
