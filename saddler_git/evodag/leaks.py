"""Secrets in what a run wrote, found before it leaves the machine."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from saddler_git.evodag.journal import Journal
from saddler_git.evodag.repository import Repository
from saddler_git.evodag.runs import run_names
from saddler_git.process.secrets import Secrets

_LABEL = re.compile(rb"\[masked ?([^]\n]{0,100})]")
_NOT_NEW = re.compile(rb"^(?:-|@@).*", re.MULTILINE)
# No line of a diff or of an indented message can start with the byte that opens a commit.
_LOG = (
    *("log", "--stdin", "--format=%x01%h%n%w(0,1,1)%B", "--no-show-signature", "--no-notes"),
    *("--patch", "--root", "--unified=0", "--text", "--diff-merges=first-parent"),
    *("--no-color", "--no-ext-diff", "--no-textconv"),
)


def known_secrets(repository: Repository) -> Secrets:
    """Those of the environment, and of `.env` files at the top or beside a run's settings."""
    starts = (Journal(repository, name).started() for name in run_names(repository))
    folders = {Path(), *(Path(started.config).parent for started in starts if started)}
    files = (file for folder in folders for file in (repository.root / folder).glob(".env*"))
    return Secrets(os.environ, files)


def leaks(repository: Repository, sent: Mapping[str, str], there: Iterable[str]) -> Iterator[str]:
    """In the journals and candidates that these refs would add to a remote which has `there`."""
    secrets = known_secrets(repository)
    old = [f"^{commit}" for commit in repository.existing(there)]
    journals = {
        ref: tip for ref, tip in sent.items() if re.fullmatch("refs/saddler/.*/journal", ref)
    }
    for ref, tip in journals.items():
        if names := _names(secrets, _log(repository, [tip, *old])):
            yield f"{ref} holds {names}."
    if tips := [tip for ref, tip in sent.items() if ref not in journals]:
        commits = _log(repository, [*tips, *old], "--basic-regexp", "--grep=^Saddler-Run: ")
        for commit in commits.removeprefix(b"\1").split(b"\n\1"):
            if names := _names(secrets, commit):
                yield f"Commit {commit.split()[0].decode()} holds {names}."


def _log(repository: Repository, revisions: list[str], *filters: str) -> bytes:
    return repository.git.raw(*_LOG, *filters, stdin="\n".join([*revisions, ""]).encode())


def _names(secrets: Secrets, log: bytes) -> str:
    """What masking would take out of the added text, by name and never by value."""
    text = _NOT_NEW.sub(b"", log)
    labels = Counter(_LABEL.findall(secrets.mask_bytes(text))) - Counter(_LABEL.findall(text))
    names = (f"the value of {os.fsdecode(name)}" if name else "a key" for name in sorted(labels))
    return " and ".join(names)
