"""Find secrets in what a run wrote, before it is stored or pushed."""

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
_PATCH = "--patch", "--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv"
# Byte 1 marks each commit's start. No line of a diff or an indented message starts with it.
_LOG = (
    *("log", "--stdin", "--format=%x01%h%n%w(0,1,1)%B", "--no-show-signature", "--no-notes"),
    *("--root", "--diff-merges=first-parent", *_PATCH),
)


def known_secrets(repository: Repository) -> Secrets:
    """Secrets in the environment, and in `.env` files at the root or beside a run's settings."""
    starts = (Journal(repository, name).started() for name in run_names(repository))
    folders = {Path(), *(Path(started.config).parent for started in starts if started)}
    files = (file for folder in folders for file in (repository.root / folder).glob(".env*"))
    return Secrets(os.environ, files)


def leaks(repository: Repository, sent: Mapping[str, str], there: Iterable[str]) -> Iterator[str]:
    """Describe secrets in the journals and candidates of `sent`, skipping commits in `there`."""
    secrets = known_secrets(repository)
    old = [f"^{commit}" for commit in repository.existing(there)]
    journals = {r: tip for r, tip in sent.items() if re.fullmatch("refs/saddler/.*/journal", r)}
    for ref, tip in journals.items():
        if names := _names(secrets, _log(repository, [tip, *old])):
            yield f"{ref} holds {names}."
    if tips := [tip for ref, tip in sent.items() if ref not in journals]:
        commits = _log(repository, [*tips, *old], "--basic-regexp", "--grep=^Saddler-Run: ")
        for commit in commits.removeprefix(b"\1").split(b"\n\1"):
            if names := _names(secrets, commit):
                yield f"Commit {commit.split()[0].decode()} holds {names}."


def secrets_added(repository: Repository, secrets: Secrets, before: str, after: str) -> str:
    """Name the secrets that one tree adds to another. Empty if there are none."""
    # If a concurrent `git gc` took the tree, the paid session must still be stored.
    diff = repository.git.raw("diff-tree", "-r", *_PATCH, before, after, ok=(0, 128))
    return _names(secrets, diff)


def _log(repository: Repository, revisions: list[str], *filters: str) -> bytes:
    return repository.git.raw(*_LOG, *filters, stdin="\n".join([*revisions, ""]).encode())


def _names(secrets: Secrets, log: bytes) -> str:
    """Name the secrets in the lines that `log` adds, without showing their values."""
    text = _NOT_NEW.sub(b"", log)
    labels = Counter(_LABEL.findall(secrets.mask_bytes(text))) - Counter(_LABEL.findall(text))
    names = (f"the value of {os.fsdecode(name)}" if name else "a key" for name in sorted(labels))
    return " and ".join(names)
