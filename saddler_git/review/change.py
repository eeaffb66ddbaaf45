"""The two trees that `accept` compares: the base, and the change as it would land on it."""

from typing import NamedTuple

from saddler_git.engine.store import RunStore
from saddler_git.evodag.merging import merge_trees
from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import UsageError
from saddler_git.model.text import listed


class Change(NamedTuple):
    base: str
    head: str
    before: str
    after: str
    """The tree of `head` merged into `base`."""


def change_of(store: RunStore, base_name: str, head_name: str) -> Change:
    repository = store.repository
    base, head = _commit(store, base_name), _commit(store, head_name)
    before, after = repository.tree_of(base), repository.tree_of(head)
    if before == after or base in _parents(repository, head):
        return Change(base, head, before, after)
    if not (fork := repository.git.maybe("merge-base", base, head)):
        raise UsageError(
            f"`{base_name}` and `{head_name}` have no common ancestor here.",
            "This clone is shallow. Run `git fetch --unshallow origin`, or clone with full depth."
            if _is_shallow(repository)
            else "Name two revisions of one history.",
        )
    if fork == base:
        return Change(base, head, before, after)
    merged = merge_trees(repository, repository.tree_of(fork), before, after, strict=True)
    if merged.conflicts:
        raise UsageError(
            f"`{head_name}` conflicts with `{base_name}` in {listed(merged.conflicts)}.",
            f"It is judged as it would land. Merge `{base_name}` into it, or rebase it.",
        )
    return Change(base, head, before, merged.tree)


def _commit(store: RunStore, name: str) -> str:
    """Resolve a name, with advice for CI clones, which often lack local branches and history."""
    repository = store.repository
    try:
        return store.commit(name)
    except UsageError as error:
        branch = name.removeprefix("origin/")
        if repository.git.maybe("rev-parse", "--verify", f"refs/remotes/origin/{branch}"):
            raise UsageError(error.cause, f"Here it is called `origin/{branch}`.") from error
        if not _is_shallow(repository) or name.isdigit() or name in ("best", "seed"):
            raise
        fetch = "git fetch --unshallow origin"
        if repository.git.maybe("check-ref-format", "--branch", branch):
            is_commit = len(name) == 40 and name.isalnum()
            fetch += f" {name}" if is_commit else f" {branch}:refs/remotes/origin/{branch}"
            name = name if is_commit else f"origin/{branch}"
        remedy = f"This clone is shallow. Run `{fetch}`, and name `{name}`."
        raise UsageError(error.cause, remedy) from error


def _parents(repository: Repository, commit: str) -> list[str]:
    """Read from the commit object, because a shallow clone hides parents from `git log`."""
    header = repository.git("cat-file", "commit", commit).partition("\n\n")[0]
    return [line.removeprefix("parent ") for line in header.split("\n") if line[:7] == "parent "]


def _is_shallow(repository: Repository) -> bool:
    return repository.git("rev-parse", "--is-shallow-repository") == "true"
