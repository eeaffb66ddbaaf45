"""Take secrets out of text before it is stored or shown to a model."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

from saddler_git.process.environment import read_env_file
from saddler_git.process.secret_names import SHORTEST, is_secret

_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_HEADER_TOKEN = re.compile(
    r"""(?:\bBearer|authorization["':= ]+\w+|api-key["':=]+) *"?([\w.~+/=-]+)""", re.IGNORECASE
)
_SEPARATOR = re.compile(r"""[\s,;|"'\[\]]+|=(?=\w)""")

# The note that stands for the middle of a long output, and what may be half a secret beside it.
_CUT = re.compile(rb"(\n\[git saddler: [\d,]+ bytes left out]\n)")
_LONGEST = 8192
_KEY_TAIL = re.compile(rb"[\w\s+/=\\-]{0,%d}END [A-Z ]{0,20}PRIVATE KEY-----" % _LONGEST)
_WORD = re.compile(rb"\S{0,%d}" % _LONGEST)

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
        pairs = [*env.items(), *(pair for file in files for pair in read_env_file(file).items())]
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
        data = _without_cut_words(data)
        for shape in self._shapes:
            data = shape.sub(b"[masked]", data)
        return data

    def mask_folder(self, folder: Path) -> list[str]:
        """Mask the contents and the names of all files. Returns the paths of those that changed."""
        changed = []
        for path in sorted(folder.rglob("*"), reverse=True):  # a folder comes after its files
            name, is_file = self.mask(path.name), path.is_file()
            data = path.read_bytes() if is_file else b""
            if (masked := self.mask_bytes(data)) != data:
                path.write_bytes(masked)
            if name != path.name:
                _rename(path, name)
            if masked != data or name != path.name:
                changed.append(self.mask(path.relative_to(folder).as_posix()))
        return changed


def _secrets_in(name: str, value: str) -> Iterator[str]:
    yield from _URL_PASSWORD.findall(value)
    yield from filter(_is_no_plain_word, _HEADER_TOKEN.findall(value))
    if is_secret(name, value):
        yield value
        if not value.startswith("{"):  # most of a JSON object is field names and addresses
            yield from filter(_is_no_plain_word, _SEPARATOR.split(value))


def _is_no_plain_word(part: str) -> bool:
    """Whether part of a value is worth masking alone, as one key of a list is."""
    return len(part) >= 12 or any(map(str.isdigit, part))


def _without_cut_words(data: bytes) -> bytes:
    """Drop the word on each side of a cut, since half a secret cannot be recognized."""
    pieces = _CUT.split(data)
    for at in range(1, len(pieces), 2):
        head, tail = pieces[at - 1], pieces[at + 1]
        last, first = _WORD.match(head[:-_LONGEST:-1]), _KEY_TAIL.match(tail) or _WORD.match(tail)
        assert last and first, "an empty word matches"
        pieces[at - 1], pieces[at + 1] = head[: len(head) - last.end()], tail[first.end() :]
    return b"".join(pieces)


def _rename(path: Path, name: str) -> None:
    """Two keys may have one mask, so a name that is taken gets a number."""
    names = (f"{name[:200]}.{number}" if number else name[:200] for number in count())
    path.rename(next(new for new in map(path.with_name, names) if not new.exists()))
