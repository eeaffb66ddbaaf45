"""A remote repository, reached with the user's own credentials, hooks and settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from saddler_git.evodag.git import Git, GitError
from saddler_git.evodag.lock import Lock
from saddler_git.evodag.repository import Repository
from saddler_git.model.errors import Unfinished, UsageError
from saddler_git.model.text import listed

TRANSFER_REFS = "refs/saddler-transfer"
# Only the refs that are named are written, whatever the user's settings say of other fetches.
_FETCH = (
    *("fetch", "--quiet", "--refmap=", "--no-prune", "--no-tags", "--no-write-fetch-head"),
    *("--no-recurse-submodules", "--no-auto-gc"),
)
_WORKFLOWS = (
    "These commits hold a version of a workflow file that no branch there has. GitHub takes that "
    "only from a token that may write workflows: in CI, store one as the secret SADDLER_TOKEN."
)


class Move(NamedTuple):
    """A ref's old and new id. None means that the ref does not exist."""

    old: str | None
    new: str | None


def is_bundle(repository: Repository, name: str) -> bool:
    """Whether this names a bundle file, and not a remote, a URL or a repository that ends so."""
    if not name.endswith(".bundle") or ":" in name or Path(name).is_dir():
        return False
    return name not in repository.git("remote").splitlines()


class Remote:
    def __init__(self, repository: Repository, name: str) -> None:
        """`name` may be a URL."""
        self.repository, self.name = repository, name

    @classmethod
    def usual(cls, repository: Repository) -> "Remote | None":
        """`remote.pushDefault`, else the only remote, else `origin`."""
        names = repository.git("remote").splitlines()
        name = repository.git.maybe("config", "remote.pushDefault")
        name = name or (names[0] if len(names) == 1 else "origin" if "origin" in names else None)
        return cls(repository, name) if name else None

    @classmethod
    def named(cls, repository: Repository, name: str | None) -> "Remote":
        names = repository.git("remote").splitlines()
        if name and is_bundle(repository, name):
            return cls(repository, str(Path(name).resolve()))  # git runs in another folder
        if name and (name in names or set(name) & set(":/.")):
            return cls(repository, name)
        if not name and (usual := cls.usual(repository)):
            return usual
        raise UsageError(
            f"This repository has no remote `{name or 'origin'}`.",
            f"Name one of {listed(names)}, or a URL."
            if names
            else "Name a URL, or add it with `git remote add origin URL`.",
        )

    @property
    def urls(self) -> list[str]:
        """The remote's URL after `insteadOf` rewrites it, and as it is written."""
        git = self.repository.git
        written = git.maybe("config", f"remote.{self.name}.url") or self.name
        return [git("ls-remote", "--get-url", "--", self.name), written]

    def refs(self, *patterns: str) -> dict[str, str]:
        rows = (row.split("\t") for row in self._read("ls-remote", "--", self.name, *patterns))
        return {ref: target for target, ref in rows}

    def has(self, refs: Mapping[str, str]) -> Sequence[str]:
        """The commits whose history a push leaves out, given the `refs` that are there."""
        return list(refs.values())

    def default_branch(self) -> str | None:
        rows = self._read("ls-remote", "--symref", "--", self.name, "HEAD")
        names = (row.split()[1] for row in rows if row.startswith("ref: "))
        return next((name.removeprefix("refs/heads/") for name in names), None)

    @contextmanager
    def fetched(self, *refs: str) -> Iterator[dict[str, str]]:
        """Fetch these refs or globs, and yield the id that each has on the remote.

        They go under temporary refs, so that no run changes until they have been checked.
        """
        with Lock(self.repository, "_transfer").taken():
            self._clear_transfer_refs()  # left by a transfer that was killed
            try:
                if refs:
                    self._read(
                        *_FETCH, "--", self.name, *(f"+{r}:{TRANSFER_REFS}/{r}" for r in refs)
                    )
                staged = self.repository.refs(TRANSFER_REFS).items()
                yield {ref.removeprefix(f"{TRANSFER_REFS}/"): target for ref, target in staged}
            finally:
                self._clear_transfer_refs()

    def push(self, moves: Mapping[str, Move], env: Mapping[str, str] | None = None) -> None:
        """Push atomically, and only if each remote ref is still at the old id given."""
        leases = (f"--force-with-lease={ref}:{move.old or ''}" for ref, move in moves.items())
        specs = (f"{move.new or ''}:{ref}" for ref, move in moves.items())
        flags = "--quiet", "--atomic", "--no-follow-tags", "--no-recurse-submodules", *leases
        git = Git(self.repository.root, self.repository.git.env | dict(env or {}))
        try:
            git.as_user("push", *flags, "--", self.name, *specs)
        except GitError as error:
            # Git lists every ref of a failed atomic push. Keep only the lines that give a cause.
            lines = (line for line in error.cause.splitlines() if "(atomic " not in line)
            is_about_workflows = "create or update workflow" in error.cause
            raise Unfinished(
                "\n".join([f"{self.name} did not take the push.", *lines]),
                "Nothing was changed, here or there. "
                + (_WORKFLOWS if is_about_workflows else "Mend that and repeat the command."),
            ) from error

    def _read(self, *args: str) -> list[str]:
        try:
            return self.repository.git.as_user(*args).splitlines()
        except GitError as error:
            raise Unfinished(
                f"Cannot read {self.name}. {error.cause}", "`git remote -v` lists the remotes."
            ) from error

    def _clear_transfer_refs(self) -> None:
        if staged := self.repository.refs(TRANSFER_REFS):
            deletions = {ref: (old, None) for ref, old in staged.items()}
            self.repository.move(deletions, "end a transfer")
