"""Finds the runs, candidates and commits of a repository and its settings file."""

import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from saddler_git.config.settings_file import find_config
from saddler_git.evodag.journal import Journal
from saddler_git.evodag.repository import Repository
from saddler_git.evodag.runs import run_names, runs_of
from saddler_git.model.candidates import Candidate
from saddler_git.model.errors import SaddlerError, UsageError
from saddler_git.model.events import Event, Started
from saddler_git.model.history import History

_BEGUN_IN = "worktree"


@dataclass(frozen=True)
class RunStore:
    repository: Repository
    config: str
    """The settings file, from the repository's root."""

    @classmethod
    def find(cls, config: Path | None = None) -> "RunStore":
        if config and not config.parent.is_dir():
            raise UsageError(f"There is no settings file {config}.", "Check `--config`.")
        start = (config.parent if config else Path.cwd()).resolve()
        repository = Repository.open(start)
        path = start / config.name if config else find_config(start, repository.root)
        return cls(repository, path.relative_to(repository.root).as_posix())

    def latest_run(self) -> str | None:
        """The newest run that no other worktree began, or else the newest of all."""
        names = list(runs_of(self.repository, self.config))
        ours = [name for name in names if not self._was_begun_elsewhere(name)]
        return next(reversed(ours or names), None)

    def claim(self, journal: Journal) -> None:
        """Record that this worktree begins the run. The record stays on this machine."""
        (journal.folder / _BEGUN_IN).write_bytes(self._worktree)

    def _was_begun_elsewhere(self, run: str) -> bool:
        record = Journal(self.repository, run).folder / _BEGUN_IN
        return record.exists() and record.read_bytes() != self._worktree

    @property
    def _worktree(self) -> bytes:
        """Git's own name for this worktree, which stays the same when its folder is moved."""
        return os.fsencode(os.path.relpath(self.repository.git_dir, self.repository.common))

    def journal(self, run: str | None = None) -> Journal:
        """The journal of the named run, or else of this settings file's latest run."""
        if run is None:
            if (run := self.latest_run()) is None:
                raise UsageError(
                    f"There is no run of {self.config} yet.",
                    "Start one with `git saddler iterate`, or get one with `git saddler fetch`.",
                )
        elif run not in (names := run_names(self.repository)):
            known = ", ".join(get_close_matches(run, names, 10, 0.0)) or "none"
            raise UsageError(f"There is no run `{run}`.", f"Runs here: {known}.")
        return Journal(self.repository, run)

    def history(self, run: str | None = None) -> History:
        journal = self.journal(run)
        return fold(journal.read(), journal.name)

    def candidate(self, history: History, name: str) -> Candidate:
        """By number, `best`, `seed` or any git revision."""
        commit = self.commit(name, history)
        if found := next((c for c in history.candidates if c.commit == commit), None):
            return found
        raise UsageError(
            f"`{name}` is not a candidate of {history.name}.", "`git saddler log` lists them."
        )

    def commit(self, name: str, history: History | None = None) -> str:
        """The commit of a candidate of `history` (by default the latest run), or of a revision."""
        # Seven digits or more are an abbreviated commit.
        number = int(name) if name.isascii() and name.isdigit() and len(name) < 7 else None
        if number is None and name not in ("best", "seed"):
            return self.repository.resolve(name)
        if history is None and self.latest_run() is None and self.repository.refs(f"refs/*/{name}"):
            return self.repository.resolve(name)
        history = history or self.history()
        if number is None:
            return (history.best if name == "best" else history.seed).commit
        if number >= len(history.candidates):
            raise UsageError(
                f"{history.name} has no candidate {number}.", "`git saddler log` lists them."
            )
        return history.candidates[number].commit


def fold(events: list[Event], name: str) -> History:
    remedy = "Restore it from a clone, or start again with `git saddler iterate --new`."
    if not events or not isinstance(started := events[0], Started):
        raise UsageError(f"The journal of {name} has no first line.", remedy)
    try:
        return History(started, events[1:], name)
    except ValueError as error:
        raise SaddlerError(f"The journal of {name} is inconsistent: {error}.", remedy) from error
