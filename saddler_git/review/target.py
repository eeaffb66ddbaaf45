"""The branch that a request is set against."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from saddler_git.evodag.remotes import Remote
from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import Unfinished, UsageError

log = logging.getLogger("saddler_git")


class Target(NamedTuple):
    name: str
    commit: str


@contextmanager
def survey(
    repository: Repository, remote: Remote | None, name: str | None, stem: str
) -> Iterator[tuple[Target, Mapping[str, str]]]:
    """The target, and the branches on the remote that bear on the request, with their objects."""
    there: dict[str, str] = {}
    try:
        there = remote.refs("refs/heads/*") if remote else {}
    except Unfinished as error:
        log.warning(f"{error.cause}\nThe request is built on the target as it is here.")
    target = _find(repository, name, remote, there)
    wanted = [
        r for r in there if r == f"refs/heads/{target.name}" or r.startswith(f"refs/heads/{stem}")
    ]
    with ExitStack() as stack:
        if remote and wanted:
            there |= stack.enter_context(remote.fetched(*wanted))
            _warn_of_unpushed(repository, target, remote)
        yield target, there


def _warn_of_unpushed(repository: Repository, target: Target, remote: Remote) -> None:
    span = f"{target.commit}..refs/heads/{target.name}"
    if repository.git.maybe("rev-list", "-1", span):
        log.warning(f"Your {target.name} has commits that {remote.name} lacks. They are left out.")


def _find(
    repository: Repository, name: str | None, remote: Remote | None, there: Mapping[str, str]
) -> Target:
    """The branch as the remote has it now, since that is what the request will be set against."""
    name = name.removeprefix(f"{remote.name}/") if name and remote else name
    for branch in [name] if name else _likely_targets(repository, remote if there else None):
        ref = f"refs/heads/{branch}"
        if commit := there.get(ref) or repository.tip(ref):
            return Target(branch, commit)
    raise UsageError(
        f"There is no branch `{name}`." if name else "Cannot tell which branch to ship to.",
        "Name one with `--target`.",
    )


def _likely_targets(repository: Repository, remote: Remote | None) -> Iterator[str]:
    if remote and (default := remote.default_branch()):
        yield default
    yield from ("main", "master")
    if (current := repository.git("branch", "--show-current")) and "saddler/" not in current:
        yield current
